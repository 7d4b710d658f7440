package dev.firn.engine.service;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.source.support.Digests;
import java.lang.reflect.RecordComponent;
import java.util.Arrays;
import java.util.Collection;
import java.util.HexFormat;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Tells whether two processes have equal settings, without storing them. */
public final class SettingsDigest {
  private SettingsDigest() {}

  /**
   * Takes records, collections, and values that their {@code toString} tells apart. Their own hash
   * codes and text will not do, as the order of a set differs from one JVM to the next.
   */
  public static String of(Object settings) {
    return HexFormat.of().formatHex(Digests.sha256().digest(text(settings).getBytes(UTF_8)), 0, 8);
  }

  private static String text(@Nullable Object value) {
    if (value instanceof Map<?, ?> map) {
      return join(
          map.entrySet().stream().map(it -> text(it.getKey()) + text(it.getValue())).sorted());
    }
    if (value instanceof Collection<?> items) {
      Stream<String> texts = items.stream().map(SettingsDigest::text);
      return join(items instanceof Set ? texts.sorted() : texts);
    }
    if (value instanceof Optional<?> optional) {
      return text(optional.orElse(null));
    }
    if (value instanceof Record record) {
      return join(
          Arrays.stream(record.getClass().getRecordComponents())
              .map(component -> text(valueOf(component, record))));
    }
    String text = String.valueOf(value);
    return text.length() + ":" + text;
  }

  private static String join(Stream<String> texts) {
    return texts.collect(Collectors.joining(",", "(", ")"));
  }

  private static @Nullable Object valueOf(RecordComponent component, Record record) {
    try {
      return component.getAccessor().invoke(record);
    } catch (ReflectiveOperationException e) {
      throw ParallelTasks.unchecked(e);
    }
  }
}
