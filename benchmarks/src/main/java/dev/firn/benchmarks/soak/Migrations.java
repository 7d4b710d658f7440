package dev.firn.benchmarks.soak;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** An endless series of the migrations that frameworks write, each for the next table in turn. */
final class Migrations {
  private static final String RENAME = "ALTER TABLE :table RENAME memo_:old TO memo_:n";

  /** Any of them can follow any other, itself too. Each runs as one transaction. */
  private static final List<String> KINDS =
      List.of(
          "ALTER TABLE :table ADD note_:n text",
          "ALTER TABLE :table ALTER price TYPE numeric(12,4)",
          "UPDATE :table SET status = 'old' WHERE status IS NULL;"
              + " ALTER TABLE :table ALTER status SET NOT NULL",
          "ALTER TABLE :table ADD tier_:n text NOT NULL DEFAULT 'basic';"
              + " ALTER TABLE :table ALTER tier_:n DROP DEFAULT",
          "ALTER TABLE :table ALTER visits TYPE bigint",
          RENAME,
          "ALTER TABLE :table ALTER seen TYPE timestamptz",
          "CREATE INDEX ON :table (zip)",
          "ALTER TABLE :table ALTER status TYPE varchar(255)",
          "ALTER TABLE :table ALTER zip TYPE varchar(10)",
          "ALTER TABLE :table DROP IF EXISTS fax",
          "ALTER TABLE :table ALTER doc TYPE jsonb",
          "ALTER TABLE :table ALTER due TYPE timestamp",
          "ALTER TABLE :table ALTER points TYPE numeric(14,2)");

  record Migration(String table, String sql) {}

  private final List<String> tables;
  private final Map<String, Integer> lastRename = new HashMap<>();
  private int count;

  Migrations(List<String> tables) {
    this.tables = tables;
  }

  Migration next() {
    String table = tables.get(count % tables.size());
    String kind = KINDS.get(count % KINDS.size());
    count++;
    String sql =
        kind.replace(":table", table)
            .replace(":old", lastRename.getOrDefault(table, 0).toString())
            .replace(":n", Integer.toString(count));
    if (kind.equals(RENAME)) {
      lastRename.put(table, count);
    }
    return new Migration(table, sql);
  }
}
