package dev.firn.query;

import dev.firn.servers.LocalPostgres;
import java.sql.SQLException;
import java.util.List;

/** A pipeline from a fresh PostgreSQL database. */
final class PostgresPipeline extends PipelineFixture {
  /** For the tests that are not about the log's reader. The direct one starts sooner. */
  static final String DEFAULT_READER = System.getProperty("firn.reader", "direct");

  private static volatile String reader = DEFAULT_READER;

  private final PostgresTestDatabase database;

  private String url;
  private String publication = "";

  PostgresPipeline() {
    this(SharedServers.postgres());
  }

  PostgresPipeline(LocalPostgres server) {
    this(new PostgresTestDatabase(server, "UTF8"));
  }

  /** The database is dropped when the pipeline closes. */
  PostgresPipeline(PostgresTestDatabase database) {
    super(database.name());
    this.database = database;
    this.url = database.server().url(database.name());
  }

  /** Sets the reader of every pipeline from now on. */
  static void useReader(String name) {
    reader = name;
  }

  @Override
  PostgresPipeline settings(String yaml) {
    super.settings(yaml);
    return this;
  }

  @Override
  PostgresPipeline lakeKeys(String yaml) {
    super.lakeKeys(yaml);
    return this;
  }

  @Override
  String sourceKeys() {
    return "{type: postgres, url: \"%s\", reader: %s, publication: %s}"
        .formatted(url, reader, publication);
  }

  /** Has Firn reach the database another way, such as through a proxy or as another role. */
  PostgresPipeline url(String sourceUrl) {
    url = sourceUrl;
    return this;
  }

  PostgresPipeline publication(String name) {
    publication = name;
    return this;
  }

  PostgresTestDatabase source() {
    return database;
  }

  /** Runs a script on the source. */
  void sql(String script) {
    database.execute(script);
  }

  /** Fails unless these source tables, or with none named all, are equal in the lake. */
  void assertEqual(String... tables) {
    new LakeComparison(database, lake())
        .assertEqual(name -> tables.length == 0 || List.of(tables).contains(name));
  }

  /** Runs a script, syncs, and compares every table. */
  void step(String script) {
    sql(script);
    sync();
    assertEqual();
  }

  @Override
  public void close() throws SQLException {
    try (database) {
      super.close();
    }
  }
}
