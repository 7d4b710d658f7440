package dev.firn.query;

import java.sql.SQLException;
import java.util.Locale;
import java.util.TimeZone;
import java.util.function.Consumer;

/** The servers and settings under which Firn must give the same results. */
enum TestEnvironment {
  DEFAULT,
  OLDEST_POSTGRES,
  NEWEST_POSTGRES,
  /** A LATIN1 database and a JVM whose defaults change how values are printed and parsed. */
  UNUSUAL_DEFAULTS;

  private static final int OLDEST = 14;
  private static final int NEWEST = 18;

  /** Turkish has a dotless i, and this variant prints Arabic digits. */
  private static final Locale UNUSUAL_LOCALE = Locale.forLanguageTag("tr-TR-u-nu-arab");

  void run(Consumer<PostgresPipeline> test) throws SQLException {
    TimeZone zone = TimeZone.getDefault();
    Locale locale = Locale.getDefault();
    try (PostgresPipeline pipeline = new PostgresPipeline(database())) {
      try {
        if (this == UNUSUAL_DEFAULTS) {
          // Trino's driver cannot make new connections under that locale.
          pipeline.lake().session();
          TimeZone.setDefault(TimeZone.getTimeZone("Australia/Lord_Howe"));
          Locale.setDefault(UNUSUAL_LOCALE);
        }
        PostgresPipeline.useReader(
            this == DEFAULT || this == UNUSUAL_DEFAULTS ? "debezium" : "direct");
        test.accept(pipeline);
      } finally {
        PostgresPipeline.useReader(PostgresPipeline.DEFAULT_READER);
        TimeZone.setDefault(zone);
        Locale.setDefault(locale);
      }
    }
  }

  private PostgresTestDatabase database() {
    return switch (this) {
      case DEFAULT -> new PostgresTestDatabase(SharedServers.postgres(), "UTF8");
      case OLDEST_POSTGRES -> new PostgresTestDatabase(SharedServers.postgres(OLDEST), "UTF8");
      case NEWEST_POSTGRES -> new PostgresTestDatabase(SharedServers.postgres(NEWEST), "UTF8");
      case UNUSUAL_DEFAULTS -> unusualDatabase();
    };
  }

  /** The test's own session is open by then, so these defaults reach only Firn. */
  private static PostgresTestDatabase unusualDatabase() {
    PostgresTestDatabase database = new PostgresTestDatabase(SharedServers.postgres(), "LATIN1");
    database.execute(
        """
        ALTER DATABASE %1$s SET timezone = 'America/New_York';
        ALTER DATABASE %1$s SET datestyle = 'SQL, DMY';
        ALTER DATABASE %1$s SET intervalstyle = sql_standard;
        ALTER DATABASE %1$s SET bytea_output = escape;
        ALTER DATABASE %1$s SET extra_float_digits = 0;
        ALTER DATABASE %1$s SET standard_conforming_strings = off;
        ALTER DATABASE %1$s SET array_nulls = off;
        ALTER DATABASE %1$s SET quote_all_identifiers = on;
        """
            .formatted(database.name()));
    return database;
  }
}
