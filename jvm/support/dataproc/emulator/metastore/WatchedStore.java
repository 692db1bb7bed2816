package dataproc.emulator.metastore;

import java.util.List;
import org.apache.hadoop.hive.metastore.ObjectStore;
import org.apache.hadoop.hive.metastore.Warehouse;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.metastore.api.Function;
import org.apache.hadoop.hive.metastore.api.InvalidInputException;
import org.apache.hadoop.hive.metastore.api.InvalidObjectException;
import org.apache.hadoop.hive.metastore.api.MetaException;
import org.apache.hadoop.hive.metastore.api.NoSuchObjectException;
import org.apache.hadoop.hive.metastore.api.Partition;
import org.apache.hadoop.hive.metastore.api.Table;
import org.apache.hadoop.hive.metastore.partition.spec.PartitionSpecProxy;

/** Hive's own store, which also tells the saved catalog what each change touches. */
public final class WatchedStore extends ObjectStore {
  /** Static, since Hive makes its store by class name. */
  static SavedCatalog catalog;

  @Override
  public void createDatabase(Database database) throws InvalidObjectException, MetaException {
    catalog.touchDatabase(database.getName());
    super.createDatabase(database);
  }

  @Override
  public boolean alterDatabase(String name, Database database)
      throws MetaException, NoSuchObjectException {
    catalog.touchDatabase(name);
    return super.alterDatabase(name, database);
  }

  @Override
  public boolean dropDatabase(String name) throws NoSuchObjectException, MetaException {
    catalog.touchDatabase(name);
    return super.dropDatabase(name);
  }

  @Override
  public void createFunction(Function function) throws InvalidObjectException, MetaException {
    catalog.touchFunction(function.getDbName(), function.getFunctionName());
    super.createFunction(function);
  }

  @Override
  public void alterFunction(String database, String name, Function function)
      throws InvalidObjectException, MetaException {
    catalog.touchFunction(function.getDbName(), function.getFunctionName());
    catalog.touchFunction(database, name);
    super.alterFunction(database, name, function);
  }

  @Override
  public void dropFunction(String database, String name)
      throws MetaException, NoSuchObjectException, InvalidObjectException, InvalidInputException {
    catalog.touchFunction(database, name);
    super.dropFunction(database, name);
  }

  @Override
  public void createTable(Table table) throws InvalidObjectException, MetaException {
    catalog.touchTable(table.getDbName(), table.getTableName());
    super.createTable(table);
  }

  /** A renamed table is saved whole under its new name before the old one goes. */
  @Override
  public void alterTable(String database, String name, Table table)
      throws InvalidObjectException, MetaException {
    super.alterTable(database, name, table);
    catalog.touchTable(table.getDbName(), table.getTableName());
    if (!database.equalsIgnoreCase(table.getDbName()) || !name.equalsIgnoreCase(table.getTableName())) {
      touchNamed(table.getDbName(), table.getTableName(), allPartitionsOf(table));
      catalog.touchTable(database, name);
    }
  }

  @Override
  public boolean dropTable(String database, String name)
      throws MetaException, NoSuchObjectException, InvalidObjectException, InvalidInputException {
    catalog.touchTable(database, name);
    return super.dropTable(database, name);
  }

  @Override
  public boolean addPartition(Partition partition) throws InvalidObjectException, MetaException {
    touch(partition);
    return super.addPartition(partition);
  }

  @Override
  public boolean addPartitions(String database, String table, List<Partition> partitions)
      throws InvalidObjectException, MetaException {
    partitions.forEach(WatchedStore::touch);
    return super.addPartitions(database, table, partitions);
  }

  @Override
  public boolean addPartitions(
      String database, String table, PartitionSpecProxy partitions, boolean ifNotExists)
      throws InvalidObjectException, MetaException {
    partitions.getPartitionIterator().forEachRemaining(WatchedStore::touch);
    return super.addPartitions(database, table, partitions, ifNotExists);
  }

  @Override
  public void alterPartition(String database, String table, List<String> values, Partition partition)
      throws InvalidObjectException, MetaException {
    catalog.touchPartition(database, table, partition.getValues());
    catalog.touchPartition(database, table, values);
    super.alterPartition(database, table, values, partition);
  }

  @Override
  public void alterPartitions(
      String database, String table, List<List<String>> values, List<Partition> partitions)
      throws InvalidObjectException, MetaException {
    partitions.forEach(WatchedStore::touch);
    super.alterPartitions(database, table, values, partitions);
  }

  @Override
  public boolean dropPartition(String database, String table, List<String> values)
      throws MetaException, NoSuchObjectException, InvalidObjectException, InvalidInputException {
    catalog.touchPartition(database, table, values);
    return super.dropPartition(database, table, values);
  }

  @Override
  public void dropPartitions(String database, String table, List<String> names)
      throws MetaException, NoSuchObjectException {
    touchNamed(database, table, names);
    super.dropPartitions(database, table, names);
  }

  private List<String> allPartitionsOf(Table table) throws MetaException {
    return listPartitionNames(table.getDbName(), table.getTableName(), (short) -1);
  }

  private static void touch(Partition partition) {
    catalog.touchPartition(partition.getDbName(), partition.getTableName(), partition.getValues());
  }

  private static void touchNamed(String database, String table, List<String> partitions)
      throws MetaException {
    for (String name : partitions) {
      catalog.touchPartition(database, table, Warehouse.getPartValuesFromPartName(name));
    }
  }
}
