package dataproc.emulator.metastore;

import dataproc.emulator.storage.Bucket;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore.HMSHandler;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.api.MetaException;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore.Iface;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.TException;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/**
 * Hive's metastore on a loopback port. Calls take turns on one thread, and what a call has changed
 * is saved before it is answered.
 */
public final class Server {
  private final ExecutorService turns = Executors.newSingleThreadExecutor();
  private final HiveConf conf = new HiveConf();
  private final SavedCatalog catalog = new SavedCatalog(Bucket.volume(conf, ""));
  private HMSHandler hive;
  private IHMSHandler withThriftErrors;
  private boolean hasLockTables;

  public static void main(String[] args) throws Exception {
    var server = new Server();
    server.turns.submit(server::load).get();
    server.serve();
  }

  private Void load() throws IOException, TException {
    WatchedStore.catalog = catalog;
    conf.setVar(HiveConf.ConfVars.METASTORE_RAW_STORE_IMPL, WatchedStore.class.getName());
    hive = new HMSHandler("dataproc-emulator", conf, false);
    withThriftErrors = RetryingHMSHandler.getProxy(conf, hive, false);
    catalog.loadInto(hive.getMS());
    return null;
  }

  private void serve() throws IOException, TException {
    Class<?>[] api = {Iface.class};
    var handler = (Iface) Proxy.newProxyInstance(Iface.class.getClassLoader(), api, this::answer);
    var socket = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"));
    var options = new TThreadPoolServer.Args(new TServerSocket(socket));
    // The emulator waits for this line.
    System.out.println("port " + socket.getLocalPort());
    new TThreadPoolServer(options.processor(new ThriftHiveMetastore.Processor<>(handler))).serve();
  }

  private Object answer(Object proxy, Method method, Object[] args) throws Throwable {
    // A client's goodbye would close the store that all of them share.
    if (method.getName().equals("shutdown")) {
      return null;
    }
    try {
      return turns.submit(() -> call(method, args)).get();
    } catch (ExecutionException failed) {
      Throwable cause = failed.getCause();
      throw cause instanceof InvocationTargetException
          ? cause.getCause()
          : new MetaException(cause.toString());
    }
  }

  private Object call(Method method, Object[] args) throws Exception {
    // Iceberg locks a table to commit to it. Few other clients do, so the rest need not wait for this.
    if (!hasLockTables && method.getName().matches(".*(lock|txn).*")) {
      TxnDbUtil.prepDb(conf);
      hasLockTables = true;
    }
    try {
      return method.invoke(withThriftErrors, args);
    } finally {
      catalog.saveChanges(hive.getMS());
    }
  }
}
