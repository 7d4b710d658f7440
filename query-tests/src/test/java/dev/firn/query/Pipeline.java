package dev.firn.query;

import dev.firn.servers.LocalPostgres;
import java.sql.SQLException;
import java.util.List;

/** A fresh PostgreSQL database, a pipeline file and a lake, with Firn between them. */
final class Pipeline extends Rig {
  /** For the tests that are not about the log's reader. The direct one starts sooner. */
  static final String USUAL_READER = System.getProperty("firn.reader", "direct");

  private static volatile String reader = USUAL_READER;

  private final Database database;

  private String url;
  private String publication = "";

  Pipeline() {
    this(Servers.postgres());
  }

  Pipeline(LocalPostgres server) {
    this(new Database(server, "UTF8"));
  }

  /** Takes the database over. */
  Pipeline(Database database) {
    super(database.name());
    this.database = database;
    this.url = database.server().url(database.name());
  }

  /** Sets the reader of every pipeline from now on. */
  static void readWith(String name) {
    reader = name;
  }

  @Override
  Pipeline settings(String yaml) {
    super.settings(yaml);
    return this;
  }

  @Override
  Pipeline lakeKeys(String yaml) {
    super.lakeKeys(yaml);
    return this;
  }

  @Override
  String sourceKeys() {
    return "{type: postgres, url: \"%s\", reader: %s, publication: %s}"
        .formatted(url, reader, publication);
  }

  /** Has Firn reach the database another way, such as through a proxy or as another role. */
  Pipeline url(String sourceUrl) {
    url = sourceUrl;
    return this;
  }

  Pipeline publication(String name) {
    publication = name;
    return this;
  }

  Database source() {
    return database;
  }

  /** Runs a script on the source. */
  void sql(String script) {
    database.execute(script);
  }

  /** Fails unless these source tables, or with none named all, are equal in the lake. */
  void assertEqual(String... tables) {
    new Comparison(database, lake())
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
