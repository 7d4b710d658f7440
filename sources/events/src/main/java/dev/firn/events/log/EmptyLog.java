package dev.firn.events.log;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.source.support.JsonTrees;
import java.io.Reader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Stands in for a log that only someone else can read. It has no records, and all its positions are
 * one.
 */
public record EmptyLog(String kind) implements RecordLog, LogSettings {
  @Override
  public RecordLog open(Path cacheFolder) {
    return this;
  }

  @Override
  public String toString() {
    return kind;
  }

  @Override
  public LogCursor cursor(String position) {
    return new LogCursor() {
      @Override
      public boolean has(LogRecord record) {
        return true;
      }

      @Override
      public void advancePast(LogRecord record) {}

      @Override
      public String toString() {
        return position;
      }
    };
  }

  @Override
  public boolean covers(String position, String other) {
    return true;
  }

  @Override
  public void restore(String checkpoint, JsonNode note) {}

  @Override
  public String restart() {
    return "start";
  }

  @Override
  public JsonNode note(String checkpoint) {
    return JsonTrees.object();
  }

  @Override
  public RecordLog.State state(String checkpoint) {
    return new RecordLog.State(checkpoint, checkpoint, -1, Optional.empty());
  }

  @Override
  public String end(String checkpoint) {
    return checkpoint;
  }

  @Override
  public boolean isWhole(String checkpoint) {
    return false;
  }

  @Override
  public String resume(String position, String checkpoint) {
    return position;
  }

  @Override
  public void addTablePosition(String position) {}

  @Override
  public Reader read(String from, @Nullable String until) {
    if (until == null) {
      throw new FirnException.BadSettings(
          "The pipeline's changes come from "
              + kind
              + ", so there is nothing for firn run to follow. Use firn serve to serve its"
              + " tables.");
    }
    return new Reader() {
      @Override
      public boolean poll(Duration wait, Consumer<LogRecord> receiver) {
        return false;
      }

      @Override
      public void close() {}
    };
  }
}
