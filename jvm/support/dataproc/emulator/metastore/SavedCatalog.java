package dataproc.emulator.metastore;

import static java.nio.charset.StandardCharsets.UTF_8;

import dataproc.emulator.storage.Bucket;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import org.apache.hadoop.hive.metastore.RawStore;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.metastore.api.Function;
import org.apache.hadoop.hive.metastore.api.NoSuchObjectException;
import org.apache.hadoop.hive.metastore.api.Partition;
import org.apache.hadoop.hive.metastore.api.Table;
import org.apache.thrift.TBase;
import org.apache.thrift.TDeserializer;
import org.apache.thrift.TException;
import org.apache.thrift.TSerializer;
import org.apache.thrift.protocol.TJSONProtocol;

/**
 * The lasting copy of a metastore, whose Derby database is only in memory. Derby's files could not
 * go from Spark 4 back to 3.5, nor into a snapshot while they are open. Each entity is an object
 * in Thrift's JSON:
 *
 * <pre>
 * DATABASE
 * DATABASE/functions/FUNCTION
 * DATABASE/tables/TABLE
 * DATABASE/tables/TABLE/HASH_OF_PARTITION_VALUES
 * </pre>
 */
final class SavedCatalog {
  /** No path of the volume's file system starts so, which keeps these objects out of its reach. */
  private static final String ROOT = "/metastore/";

  private interface Lookup {
    TBase<?, ?> in(RawStore store) throws TException;
  }

  private final Bucket volume;
  /** By object name. A change may yet be rolled back, so each is looked up when it is saved. */
  private final Map<String, Lookup> touched = new LinkedHashMap<>();

  SavedCatalog(Bucket volume) {
    this.volume = volume;
  }

  void touchDatabase(String database) {
    touch(store -> store.getDatabase(database), database);
  }

  void touchFunction(String database, String function) {
    touch(store -> store.getFunction(database, function), database, "functions", function);
  }

  void touchTable(String database, String table) {
    touch(store -> store.getTable(database, table), database, "tables", table);
  }

  void touchPartition(String database, String table, List<String> values) {
    String hash = UUID.nameUUIDFromBytes(String.join("\0", values).getBytes(UTF_8)).toString();
    Lookup partition =
        store ->
            store.getTable(database, table) == null
                ? null
                : store.getPartition(database, table, values);
    touch(partition, database, "tables", table, hash);
  }

  private void touch(Lookup lookup, String... segments) {
    touched.put(ROOT + String.join("/", segments).toLowerCase(Locale.ROOT), lookup);
  }

  void saveChanges(RawStore store) throws IOException, TException {
    for (var change : touched.entrySet()) {
      save(change.getKey(), find(change.getValue(), store));
    }
    touched.clear();
  }

  private static TBase<?, ?> find(Lookup lookup, RawStore store) throws TException {
    try {
      return lookup.in(store);
    } catch (NoSuchObjectException dropped) {
      return null;
    }
  }

  private void save(String name, TBase<?, ?> entity) throws IOException, TException {
    if (entity != null) {
      byte[] json = new TSerializer(new TJSONProtocol.Factory()).serialize(entity);
      volume.write(name, new ByteArrayInputStream(json), json.length, true);
      return;
    }
    // Its parts go first, so that a crash leaves none without its owner.
    for (String part : volume.namesUnder(name + "/")) {
      volume.delete(part);
    }
    volume.delete(name);
  }

  /** An owner's name sorts before those of its parts. */
  void loadInto(RawStore store) throws IOException, TException {
    for (String name : volume.namesUnder(ROOT)) {
      String[] segments = name.substring(ROOT.length()).split("/");
      if (name.equals(ROOT + "default")) {
        store.alterDatabase("default", read(name, new Database()));
      } else if (segments.length == 1) {
        store.createDatabase(read(name, new Database()));
      } else if (segments[1].equals("functions")) {
        store.createFunction(read(name, new Function()));
      } else if (segments.length == 3) {
        store.createTable(read(name, new Table()));
      } else {
        store.addPartition(read(name, new Partition()));
      }
    }
    touched.clear();
  }

  private <T extends TBase<?, ?>> T read(String name, T entity) throws IOException, TException {
    try (InputStream json = volume.read(name, 0)) {
      new TDeserializer(new TJSONProtocol.Factory()).deserialize(entity, json.readAllBytes());
      return entity;
    }
  }
}
