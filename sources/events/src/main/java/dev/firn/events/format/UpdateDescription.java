package dev.firn.events.format;

import static dev.firn.events.format.JsonTokens.nextField;

import com.fasterxml.jackson.core.JsonParser;
import dev.firn.columnar.batch.JsonPatch;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** What an update of MongoDB has set, removed and cut short, by dotted path. */
final class UpdateDescription {
  /** Each value as its JSON. */
  private final Map<String, String> updated = new LinkedHashMap<>();

  private final List<String> removed = new ArrayList<>();
  private final Map<String, Long> truncated = new LinkedHashMap<>();

  /** The steps of those paths in which a dot or a number is part of a name. */
  private final Map<String, List<String>> disambiguated = new HashMap<>();

  private UpdateDescription() {}

  static UpdateDescription read(JsonParser json) throws IOException {
    UpdateDescription update = new UpdateDescription();
    for (String name = nextField(json); name != null; name = nextField(json)) {
      switch (name) {
        case "updatedFields" -> {
          boolean any = JsonTokens.isObject(json, name);
          for (String path = any ? nextField(json) : null; path != null; path = nextField(json)) {
            update.updated.put(path, JsonTokens.compact(json));
          }
        }
        case "removedFields" ->
            list(JsonTokens.value(json), name).forEach(path -> update.removed.add(path(path)));
        case "truncatedArrays" -> list(JsonTokens.value(json), name).forEach(update::addTruncated);
        case "disambiguatedPaths" -> {
          Fields paths = JsonTokens.fields(json, name);
          for (int i = 0; i < paths.size(); i++) {
            update.disambiguated.put(
                paths.name(i),
                list(paths.value(i), "disambiguatedPaths").stream()
                    .map(UpdateDescription::step)
                    .toList());
          }
        }
        default -> json.skipChildren();
      }
    }
    return update;
  }

  /** The top-level fields that change: each to a value, to null, or by {@link JsonEdits}. */
  Fields fields() {
    Fields fields = new Fields();
    Map<String, List<JsonPatch>> edits = new LinkedHashMap<>();
    // Arrays are cut first, as an update may then set elements beyond the new end.
    truncated.forEach(
        (path, size) ->
            edit(edits, steps(path), below -> JsonPatch.truncate(below, size.intValue())));
    for (String path : removed) {
      List<String> steps = steps(path);
      if (steps.size() == 1) {
        fields.add(steps.get(0), null);
      } else {
        edit(edits, steps, JsonPatch::remove);
      }
    }
    updated.forEach(
        (path, json) -> {
          List<String> steps = steps(path);
          if (steps.size() == 1) {
            fields.add(steps.get(0), JsonTokens.value(json));
            ExtendedJson.decode(fields, fields.size() - 1);
          } else {
            edit(edits, steps, below -> JsonPatch.set(below, json));
          }
        });
    edits.forEach((name, list) -> fields.add(name, new JsonEdits(list)));
    return fields;
  }

  private static void edit(
      Map<String, List<JsonPatch>> edits,
      List<String> steps,
      Function<List<String>, JsonPatch> patch) {
    edits
        .computeIfAbsent(steps.get(0), unused -> new ArrayList<>())
        .add(patch.apply(steps.subList(1, steps.size())));
  }

  private List<String> steps(String path) {
    List<String> steps = disambiguated.getOrDefault(path, List.of(path.split("\\.", -1)));
    if (steps.isEmpty() || steps.size() > JsonTokens.MAX_DEPTH) {
      throw new BadEventException(
          "it has a path that is empty, or more than " + JsonTokens.MAX_DEPTH + " deep");
    }
    return steps;
  }

  private void addTruncated(@Nullable Object entry) {
    Fields fields = JsonTokens.fields(entry);
    if (!(ExtendedJson.decoded(fields.get("newSize")) instanceof Long size)
        || size < 0
        || size > Integer.MAX_VALUE) {
      throw new BadEventException("an entry of its truncatedArrays has no newSize");
    }
    truncated.put(path(fields.get("field")), size);
  }

  private static String step(@Nullable Object step) {
    return ExtendedJson.decoded(step) instanceof Long index ? index.toString() : path(step);
  }

  private static String path(@Nullable Object value) {
    if (!(value instanceof String path)) {
      throw new BadEventException("its updateDescription has a path that is not a string");
    }
    return path;
  }

  private static List<@Nullable Object> list(@Nullable Object value, String name) {
    List<@Nullable Object> elements = value == null ? List.of() : JsonTokens.elements(value);
    if (elements == null) {
      throw new BadEventException("its " + name + " is not an array");
    }
    return elements;
  }
}
