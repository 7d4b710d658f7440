package dev.firn.engine.internal.settings;

import dev.firn.engine.internal.events.EventSettings;
import dev.firn.engine.internal.events.JobSettings;
import dev.firn.engine.internal.mongodb.MongoSettings;
import dev.firn.engine.internal.mysql.MySqlSettings;
import dev.firn.engine.internal.postgres.PostgresSettings;
import java.nio.file.Path;

/** The kinds of source, by their {@code type}. */
final class SourceTypes {
  private SourceTypes() {}

  /** Takes the folder that relative paths start from. */
  static SourceSettings read(Node source, Path folder) {
    return switch (of(source)) {
      case "mysql", "mariadb" -> MySqlSettings.read(source);
      case "mongodb" -> MongoSettings.read(source);
      case "kafka" -> EventSettings.readKafka(source);
      case "files" -> EventSettings.readFiles(source, folder);
      case "flink" -> JobSettings.read(source);
      default -> PostgresSettings.read(source);
    };
  }

  static String of(Node source) {
    return source
        .require("type")
        .oneOf("postgres", "mysql", "mariadb", "mongodb", "kafka", "files", "flink");
  }
}
