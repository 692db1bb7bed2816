package dataproc.emulator.storage;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BufferedFSInputStream;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.ParentNotDirectoryException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathIsNotEmptyDirectoryException;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/** A bucket as a file system. A directory is a prefix, or an object whose name ends in a slash. */
abstract class BucketFileSystem extends FileSystem {
  private static final long BLOCK_SIZE = 128L << 20;

  Bucket bucket;
  private URI root;
  private Path workingDirectory;

  void mount(URI root, Bucket bucket, String workingDirectory, Configuration conf)
      throws IOException {
    super.initialize(root, conf);
    setConf(conf);
    this.root = root;
    this.bucket = bucket;
    this.workingDirectory = new Path(root.getScheme(), root.getAuthority(), workingDirectory);
  }

  @Override
  public String getScheme() {
    return root.getScheme();
  }

  @Override
  public URI getUri() {
    return root;
  }

  @Override
  public Path getWorkingDirectory() {
    return workingDirectory;
  }

  @Override
  public void setWorkingDirectory(Path path) {
    workingDirectory = makeQualified(path);
  }

  @Override
  public FileStatus getFileStatus(Path path) throws IOException {
    String name = nameOf(path);
    Optional<JsonNode> object = name.isEmpty() ? Optional.empty() : bucket.find(name);
    if (object.isPresent()) {
      return file(object.get());
    }
    try {
      if (bucket.hasAny(prefixOf(path)) || name.isEmpty()) {
        return directory(makeQualified(path));
      }
    } catch (FileNotFoundException noBucket) {
      throw new FileNotFoundException(notFound(path) + ". Its bucket does not exist.");
    }
    throw new FileNotFoundException(notFound(path));
  }

  @Override
  public FileStatus[] listStatus(Path path) throws IOException {
    FileStatus own = getFileStatus(path);
    if (own.isFile()) {
      return new FileStatus[] {own};
    }
    String prefix = prefixOf(path);
    var children = new ArrayList<FileStatus>();
    for (JsonNode page : bucket.children(prefix)) {
      for (JsonNode object : page.path("items")) {
        if (!object.get("name").asText().equals(prefix)) {
          children.add(file(object));
        }
      }
      for (JsonNode folder : page.path("prefixes")) {
        // A path cannot hold two slashes in a row, so that prefix would name this directory again.
        if (!folder.asText().equals(prefix + "/")) {
          children.add(directory(pathOf(folder.asText().replaceFirst("/$", ""))));
        }
      }
    }
    return children.stream().sorted().toArray(FileStatus[]::new);
  }

  @Override
  public FSDataInputStream open(Path path, int bufferSize) throws IOException {
    FileStatus status = getFileStatus(path);
    if (status.isDirectory()) {
      throw new FileNotFoundException("Path is not a file: " + status.getPath());
    }
    var input = new ObjectInput(bucket, nameOf(path), status.getLen(), statistics);
    return new FSDataInputStream(new BufferedFSInputStream(input, bufferSize));
  }

  @Override
  public FSDataOutputStream create(
      Path path,
      FsPermission permission,
      boolean overwrite,
      int bufferSize,
      short replication,
      long blockSize,
      Progressable progress)
      throws IOException {
    if (find(path).filter(existing -> existing.isDirectory() || !overwrite).isPresent()) {
      throw new FileAlreadyExistsException(makeQualified(path) + " already exists");
    }
    checkParents(path);
    return new FSDataOutputStream(new ObjectOutput(bucket, nameOf(path), overwrite), statistics);
  }

  @Override
  public boolean mkdirs(Path path, FsPermission permission) throws IOException {
    Optional<FileStatus> existing = find(path);
    if (existing.isEmpty()) {
      checkParents(path);
      markDirectory(path);
    } else if (existing.get().isFile()) {
      throw new FileAlreadyExistsException("Path is not a directory: " + makeQualified(path));
    }
    return true;
  }

  @Override
  public boolean delete(Path path, boolean recursive) throws IOException {
    Optional<FileStatus> status = find(path);
    if (status.isEmpty()) {
      return false;
    }
    List<String> names = objectsOf(status.get());
    if (!recursive && status.get().isDirectory() && !List.of(prefixOf(path)).containsAll(names)) {
      throw new PathIsNotEmptyDirectoryException(path.toString());
    }
    for (String name : names) {
      bucket.delete(name);
    }
    keepParent(path);
    return true;
  }

  @Override
  public boolean rename(Path source, Path destination) throws IOException {
    Optional<FileStatus> status = find(source);
    if (status.isEmpty() || nameOf(source).equals(nameOf(destination))) {
      return status.isPresent();
    }
    Path target = makeQualified(destination);
    if (isDirectoryAt(target)) {
      target = new Path(target, source.getName());
    }
    boolean isWithinItself = prefixOf(target).startsWith(prefixOf(source));
    if (isWithinItself || find(target).isPresent() || !canReceive(target.getParent())) {
      return false;
    }
    for (String name : objectsOf(status.get())) {
      bucket.copy(name, nameOf(target) + name.substring(nameOf(source).length()));
      bucket.delete(name);
    }
    keepParent(source);
    return true;
  }

  /** Whether a rename can put something into this directory. */
  abstract boolean canReceive(Path directory) throws IOException;

  boolean isDirectoryAt(Path path) throws IOException {
    return find(path).filter(FileStatus::isDirectory).isPresent();
  }

  String nameOf(Path path) {
    return makeQualified(path).toUri().getPath().replaceAll("^/|/$", "");
  }

  private String prefixOf(Path path) {
    return nameOf(path).isEmpty() ? "" : nameOf(path) + "/";
  }

  private Path pathOf(String name) {
    return new Path(root.getScheme(), root.getAuthority(), "/" + name);
  }

  private String notFound(Path path) {
    return "File not found: " + makeQualified(path);
  }

  private Optional<FileStatus> find(Path path) throws IOException {
    try {
      return Optional.of(getFileStatus(path));
    } catch (FileNotFoundException missing) {
      return Optional.empty();
    }
  }

  private List<String> objectsOf(FileStatus status) throws IOException {
    Path path = status.getPath();
    return status.isFile() ? List.of(nameOf(path)) : bucket.namesUnder(prefixOf(path));
  }

  /** The nearest ancestor that exists must be a directory. */
  private void checkParents(Path path) throws IOException {
    for (Path parent = makeQualified(path).getParent(); parent != null; parent = parent.getParent()) {
      Optional<FileStatus> status = find(parent);
      if (status.filter(FileStatus::isFile).isPresent()) {
        throw new ParentNotDirectoryException(parent + " is not a directory");
      } else if (status.isPresent()) {
        return;
      }
    }
  }

  /** A directory that was only a prefix must not vanish with its last file. */
  private void keepParent(Path path) throws IOException {
    Path parent = makeQualified(path).getParent();
    if (parent != null && !parent.isRoot() && !bucket.hasAny(prefixOf(parent))) {
      markDirectory(parent);
    }
  }

  private void markDirectory(Path path) throws IOException {
    bucket.write(prefixOf(path), InputStream.nullInputStream(), 0, true);
  }

  private FileStatus file(JsonNode object) {
    long modified = Instant.parse(object.get("updated").asText()).toEpochMilli();
    Path path = pathOf(object.get("name").asText());
    long size = object.get("size").asLong();
    return new FileStatus(size, false, 1, BLOCK_SIZE, modified, 0, null, "root", "hadoop", path);
  }

  private static FileStatus directory(Path path) {
    return new FileStatus(0, true, 0, 0, 0, 0, null, "root", "hadoop", path);
  }
}
