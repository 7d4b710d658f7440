package dev.firn.events.format;

import dev.firn.source.table.TableName;
import java.time.DateTimeException;
import java.time.OffsetDateTime;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** An application's notice that it is about to write a row. The event has only the row's key. */
final class IntentFormat implements EventFormat {
  private final TableNameResolver tables;

  IntentFormat(TableNameResolver tables) {
    this.tables = tables;
  }

  @Override
  public @Nullable ChangeEvent decode(RawMessage message) {
    Fields intent = JsonTokens.object(message, json -> JsonTokens.fields(json, "intent"));
    if (intent == null) {
      return null;
    }
    String[] name =
        intent.get("table") instanceof String text ? text.split("\\.", 2) : new String[0];
    TableName table =
        tables.resolve(
            name.length == 2 ? name[0] : null,
            name.length == 2 ? name[1] : null,
            "the form schema.table");
    ChangeEvent.Kind kind =
        switch (String.valueOf(intent.get("op")).toLowerCase(Locale.ROOT)) {
          case "insert" -> ChangeEvent.Kind.INSERT;
          case "update" -> ChangeEvent.Kind.UPDATE;
          case "delete" -> ChangeEvent.Kind.DELETE;
          default ->
              throw new BadEventException(table, "its op is none of insert, update and delete");
        };
    Fields key = JsonTokens.fields(intent.get("key"));
    if (key.isEmpty()) {
      throw new BadEventException(
          table, "it has no key, which is an object of columns and their values");
    }
    return new ChangeEvent(
        table,
        kind,
        key,
        key,
        key.names(),
        Literals.origin(millis(intent.get("time")), null, null, null));
  }

  private static @Nullable Long millis(@Nullable Object time) {
    try {
      return time instanceof String text
          ? (Long) OffsetDateTime.parse(text).toInstant().toEpochMilli()
          : null;
    } catch (DateTimeException | ArithmeticException e) {
      return null;
    }
  }
}
