package dev.firn.query;

/** Runs Trino's own table maintenance, with every retention set to zero. */
final class TrinoMaintenance {
  private TrinoMaintenance() {}

  static void all(PipelineFixture pipeline, String table) {
    compactAndExpire(pipeline, table);
    pipeline
        .lake()
        .execute("SET SESSION " + catalog(pipeline) + ".remove_orphan_files_min_retention = '0s'");
    pipeline
        .lake()
        .execute(
            "ALTER TABLE " + table + " EXECUTE remove_orphan_files(retention_threshold => '0s')");
  }

  static void compactAndExpire(PipelineFixture pipeline, String table) {
    pipeline.lake().execute("ALTER TABLE " + table + " EXECUTE optimize");
    expire(pipeline, table);
  }

  static void expire(PipelineFixture pipeline, String table) {
    pipeline
        .lake()
        .execute("SET SESSION " + catalog(pipeline) + ".expire_snapshots_min_retention = '0s'");
    pipeline
        .lake()
        .execute("ALTER TABLE " + table + " EXECUTE expire_snapshots(retention_threshold => '0s')");
  }

  private static String catalog(PipelineFixture pipeline) {
    return pipeline.lake().value("SELECT current_catalog");
  }
}
