package dev.firn.query;

import dev.firn.catalog.Lake;
import dev.firn.catalog.address.LakeAddress;
import dev.firn.catalog.embedded.EmbeddedLake;
import dev.firn.catalog.remote.PluginCatalogProperties;
import dev.firn.catalog.remote.RemoteLake;
import dev.firn.catalog.table.CommittedPosition;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.util.SnapshotUtil;

/**
 * A lake as its users see it: rows through Trino, metadata through Iceberg. Tables go by their
 * names in the lake, and a name without a namespace is in {@code public}.
 */
final class LakeView implements AutoCloseable {
  private final Path folder;
  private final String catalog;
  private final List<String> otherCatalogs = new ArrayList<>();
  private LakeAddress address;
  private Map<String, String> variables = Map.of();
  private Lake lake;
  private Connection session;

  LakeView(Path folder, String catalog) {
    this.folder = folder;
    this.catalog = catalog;
    this.address = new EmbeddedLake(folder);
  }

  /** Trino runs already, so its secrets are filled in here and not from its environment. */
  void moveTo(Map<String, String> properties) {
    address = new RemoteLake(properties);
    variables =
        properties.keySet().stream()
            .collect(
                Collectors.toMap(
                    key ->
                        "${ENV:LAKE_" + key.toUpperCase(Locale.ROOT).replaceAll("\\W", "_") + "}",
                    properties::get));
  }

  /** The name of its Iceberg catalog in Trino. */
  String catalog() {
    return catalog;
  }

  Path folder() {
    return folder;
  }

  synchronized Lake open() {
    if (lake == null) {
      lake = address.open();
    }
    return lake;
  }

  /** Another Trino session, on this lake's namespace {@code public}. */
  Connection connect() throws SQLException {
    session();
    return newSession();
  }

  /** See {@link JdbcRows#lines}. */
  List<String> query(String sql) {
    return JdbcRows.lines(session(), sql);
  }

  String value(String sql) {
    return query(sql).get(0);
  }

  /** Runs a statement in Trino, such as {@code ALTER TABLE t EXECUTE optimize}. */
  void execute(String sql) {
    try (var statement = session().createStatement()) {
      statement.execute(sql);
    } catch (SQLException e) {
      throw JdbcRows.sqlFailure(sql, e);
    }
  }

  Table table(String name) {
    return open().catalog().loadTable(identifier(name));
  }

  boolean has(String name) {
    return open().catalog().tableExists(identifier(name));
  }

  /** All but Firn's own tables. */
  Map<String, Table> tables() {
    Map<String, Table> tables = new TreeMap<>();
    open().namespaces().listNamespaces().stream()
        .filter(namespace -> !namespace.toString().equals("firn_meta"))
        .flatMap(namespace -> open().catalog().listTables(namespace).stream())
        .forEach(id -> tables.put(id.toString(), open().catalog().loadTable(id)));
    return tables;
  }

  /** The main branch, oldest first. */
  List<Snapshot> history(String name) {
    List<Snapshot> history = new ArrayList<>();
    SnapshotUtil.currentAncestors(table(name)).forEach(history::add);
    Collections.reverse(history);
    return history;
  }

  /** The main branch's snapshots of one {@code firn.kind}, such as {@code copy}, oldest first. */
  List<Snapshot> snapshots(String name, String kind) {
    return history(name).stream()
        .filter(snapshot -> kind.equals(snapshot.summary().get(CommittedPosition.KIND)))
        .toList();
  }

  int copies(String name) {
    return snapshots(name, "copy").size();
  }

  /** In the order of the columns. */
  Map<String, Integer> fieldIds(String name) {
    Map<String, Integer> ids = new LinkedHashMap<>();
    table(name).schema().columns().forEach(field -> ids.put(field.name(), field.fieldId()));
    return ids;
  }

  /** The shared Trino session. Trino opens a catalog at once, so the lake must exist by then. */
  synchronized Connection session() {
    if (session == null) {
      open();
      Map<String, String> properties = new HashMap<>(address.trinoProperties());
      properties.replaceAll((key, value) -> variables.getOrDefault(value, value));
      SharedServers.trino().addCatalog(catalog, properties);
      try {
        session = newSession();
      } catch (SQLException e) {
        throw new IllegalStateException("Cannot connect to Trino", e);
      }
    }
    return session;
  }

  /**
   * Adds a catalog of Firn's plugin over this lake's Iceberg catalog, and returns its name.
   *
   * @param changes properties beside those that {@code trino-config} prints, or in their place
   */
  String pluginCatalog(String pipeline, Map<String, String> changes) {
    return addCatalog(PluginCatalogProperties.of(address, pipeline, catalog), changes);
  }

  /** Adds another Iceberg catalog for this lake, and returns its name. */
  String icebergCatalog(Map<String, String> changes) {
    return addCatalog(address.trinoProperties(), changes);
  }

  private synchronized String addCatalog(Map<String, String> printed, Map<String, String> changes) {
    session();
    Map<String, String> properties = new HashMap<>(printed);
    properties.replaceAll((key, value) -> variables.getOrDefault(value, value));
    properties.putAll(changes);
    String name = catalog + "_" + properties.get("connector.name") + otherCatalogs.size();
    SharedServers.trino().addCatalog(name, properties);
    otherCatalogs.add(name);
    return name;
  }

  @Override
  public synchronized void close() throws SQLException {
    if (session != null) {
      session.close();
      otherCatalogs.forEach(SharedServers.trino()::dropCatalog);
      SharedServers.trino().dropCatalog(catalog);
    }
    if (lake != null) {
      lake.close();
    }
  }

  private Connection newSession() throws SQLException {
    Connection connection = SharedServers.trino().connect();
    connection.setCatalog(catalog);
    connection.setSchema("public");
    return connection;
  }

  private static TableIdentifier identifier(String name) {
    return TableIdentifier.parse(name.contains(".") ? name : "public." + name);
  }

  /** A table's tags and branches, without the tag that every table with deletion vectors has. */
  List<String> refs(String name) {
    return table(name).refs().keySet().stream()
        .filter(ref -> !ref.equals("firn-expiry-guard"))
        .toList();
  }
}
