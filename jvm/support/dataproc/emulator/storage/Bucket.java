package dataproc.emulator.storage;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.net.URLEncoder;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileAlreadyExistsException;

/** The objects of one bucket, over Cloud Storage's JSON API. */
public final class Bucket {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final String ONLY_IF_ABSENT = "ifGenerationMatch=0";

  private final String endpoint;
  private final String token;
  private final String objects;
  /** What errors put before an object's name. */
  private final String shownAs;

  private Bucket(Configuration conf, String endpoint, String name, String shownAs) {
    this.endpoint = endpoint;
    this.token = conf.get("fs.gs.emulator.token");
    this.objects = "b/" + escape(name) + "/o";
    this.shownAs = shownAs;
  }

  static Bucket named(Configuration conf, String name) {
    return new Bucket(conf, conf.get("fs.gs.emulator.endpoint"), name, "gs://" + name + "/");
  }

  /** The hidden bucket that holds a cluster's, a batch's or a Metastore service's own data. */
  public static Bucket volume(Configuration conf, String shownAs) {
    String endpoint = conf.get("fs.hdfs.emulator.endpoint", conf.get("fs.gs.emulator.endpoint"));
    return new Bucket(conf, endpoint, conf.get("fs.hdfs.emulator.volume"), shownAs);
  }

  Optional<JsonNode> find(String name) throws IOException {
    try {
      return Optional.of(parse(reply(request("GET", pathOf(name)), name)));
    } catch (FileNotFoundException missing) {
      return Optional.empty();
    }
  }

  /** Fails if the bucket is missing. */
  boolean hasAny(String prefix) throws IOException {
    return page(prefix, "maxResults=1").path("items").size() > 0;
  }

  /** The pages of a listing that stops at the next slash. */
  List<JsonNode> children(String prefix) throws IOException {
    return pages(prefix, "delimiter=%2F");
  }

  public List<String> namesUnder(String prefix) throws IOException {
    var names = new ArrayList<String>();
    for (JsonNode page : pages(prefix, "maxResults=1000")) {
      page.path("items").forEach(item -> names.add(item.get("name").asText()));
    }
    return names;
  }

  public InputStream read(String name, long from) throws IOException {
    HttpURLConnection http = request("GET", pathOf(name) + "?alt=media");
    if (from > 0) {
      http.setRequestProperty("Range", "bytes=" + from + "-");
    }
    return reply(http, name);
  }

  public void write(String name, InputStream content, long length, boolean overwrite)
      throws IOException {
    String query = "?uploadType=media&name=" + escape(name) + (overwrite ? "" : "&" + ONLY_IF_ABSENT);
    post("/upload/storage/v1/" + objects + query, name, content, length);
  }

  /** Fails if there is an object at {@code to}, so that two writers cannot both take a name. */
  void copy(String from, String to) throws IOException {
    String target = pathOf(from) + "/copyTo/" + objects + "/" + escape(to) + "?" + ONLY_IF_ABSENT;
    post(target, to, InputStream.nullInputStream(), 0);
  }

  /** It is no failure if someone else has just deleted it. */
  public void delete(String name) throws IOException {
    try {
      reply(request("DELETE", pathOf(name)), name).close();
    } catch (FileNotFoundException alreadyGone) {
      return;
    }
  }

  private List<JsonNode> pages(String prefix, String options) throws IOException {
    var pages = new ArrayList<JsonNode>();
    String next = "";
    do {
      JsonNode page = page(prefix, options + "&pageToken=" + escape(next));
      pages.add(page);
      next = page.path("nextPageToken").asText();
    } while (!next.isEmpty());
    return pages;
  }

  private JsonNode page(String prefix, String options) throws IOException {
    String target = "/storage/v1/" + objects + "?prefix=" + escape(prefix) + "&" + options;
    return parse(reply(request("GET", target), prefix));
  }

  private void post(String target, String name, InputStream content, long length)
      throws IOException {
    HttpURLConnection http = request("POST", target);
    http.setRequestProperty("Content-Type", "application/octet-stream");
    http.setDoOutput(true);
    http.setFixedLengthStreamingMode(length);
    try (OutputStream body = http.getOutputStream()) {
      content.transferTo(body);
    }
    parse(reply(http, name));
  }

  private HttpURLConnection request(String verb, String target) throws IOException {
    var url = URI.create(endpoint + target).toURL();
    var http = (HttpURLConnection) url.openConnection(Proxy.NO_PROXY);
    http.setRequestMethod(verb);
    http.setRequestProperty("Authorization", "Bearer " + token);
    return http;
  }

  private InputStream reply(HttpURLConnection http, String name) throws IOException {
    int status = http.getResponseCode();
    if (status < 300) {
      return http.getInputStream();
    }
    String cause = http.getResponseMessage();
    if (http.getErrorStream() != null) {
      cause = parse(http.getErrorStream()).path("error").path("message").asText(cause);
    }
    switch (status) {
      case HttpURLConnection.HTTP_NOT_FOUND:
        throw new FileNotFoundException("File not found: " + shownAs + name + " (" + cause + ")");
      case HttpURLConnection.HTTP_PRECON_FAILED:
        throw new FileAlreadyExistsException(shownAs + name + " already exists");
      default:
        throw new IOException(shownAs + name + ": " + cause);
    }
  }

  private String pathOf(String name) {
    return "/storage/v1/" + objects + "/" + escape(name);
  }

  private static JsonNode parse(InputStream reply) throws IOException {
    try (reply) {
      return JSON.readTree(reply.readAllBytes());
    }
  }

  private static String escape(String text) {
    return URLEncoder.encode(text, UTF_8).replace("+", "%20");
  }
}
