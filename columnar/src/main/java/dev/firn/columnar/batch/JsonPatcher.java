package dev.firn.columnar.batch;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Applies {@link JsonPatch}es to a JSON text. An instance is one JSON value, which is parsed only
 * as far as a patch reaches, so the rest keeps its exact text.
 */
public final class JsonPatcher {
  /** MongoDB refuses to pad an array with more. */
  private static final int MAX_PADDING = 1_500_000;

  private static final Pattern INDEX = Pattern.compile("0|[1-9][0-9]{0,8}");
  private static final JsonFactory JSON =
      JsonFactory.builder()
          .disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
          .streamReadConstraints(
              StreamReadConstraints.builder()
                  .maxStringLength(Integer.MAX_VALUE)
                  .maxNameLength(Integer.MAX_VALUE)
                  .maxNumberLength(Integer.MAX_VALUE)
                  .maxNestingDepth(Integer.MAX_VALUE)
                  .build())
          .build();

  private final String text;
  private @Nullable Map<String, JsonPatcher> fields;
  private @Nullable List<JsonPatcher> elements;

  private JsonPatcher(String text) {
    this.text = text;
  }

  /** The text after the patches, or nothing if none of them had anything to do. */
  public static Optional<String> patched(@Nullable String earlier, Iterable<JsonPatch> patches) {
    JsonPatcher root = new JsonPatcher(earlier == null ? "null" : earlier);
    boolean changed = false;
    for (JsonPatch patch : patches) {
      changed |= root.apply(patch);
    }
    return changed ? Optional.of(root.write(new StringBuilder()).toString()) : Optional.empty();
  }

  private boolean apply(JsonPatch patch) {
    List<String> path = patch.path();
    int parents = patch.kind() == JsonPatch.Kind.TRUNCATE ? path.size() : path.size() - 1;
    JsonPatcher at = this;
    for (String step : path.subList(0, parents)) {
      JsonPatcher child = at.child(step);
      if (child == null) {
        if (patch.kind() != JsonPatch.Kind.SET) {
          return false;
        }
        child = new JsonPatcher("null");
        at.put(step, child);
      }
      at = child;
    }
    at.parseMembers();
    return switch (patch.kind()) {
      case SET -> {
        at.put(path.get(parents), new JsonPatcher(patch.value()));
        yield true;
      }
      case REMOVE -> at.remove(path.get(parents));
      case TRUNCATE -> at.truncate(Integer.parseInt(patch.value()));
    };
  }

  private @Nullable JsonPatcher child(String step) {
    parseMembers();
    if (fields != null) {
      return fields.get(step);
    }
    int index = index(step);
    return elements != null && index >= 0 && index < elements.size() ? elements.get(index) : null;
  }

  private void put(String step, JsonPatcher value) {
    int index = index(step);
    if (elements != null && index >= 0) {
      if (index - elements.size() > MAX_PADDING) {
        throw new MissingRowException(
            "an update sets element %d of an array that has %d".formatted(index, elements.size()));
      }
      while (elements.size() <= index) {
        elements.add(new JsonPatcher("null"));
      }
      elements.set(index, value);
      return;
    }
    // When the log is replayed over a later copy, the value here may be no object. It becomes one,
    // and a later change in the log corrects it.
    elements = null;
    fields = fields == null ? new LinkedHashMap<>() : fields;
    fields.put(step, value);
  }

  private boolean remove(String step) {
    if (child(step) == null) {
      return false;
    }
    if (fields != null) {
      fields.remove(step);
    } else {
      put(step, new JsonPatcher("null"));
    }
    return true;
  }

  private boolean truncate(int size) {
    if (elements == null || elements.size() <= size) {
      return false;
    }
    elements.subList(size, elements.size()).clear();
    return true;
  }

  /** Splits an object or an array into the texts of its members. */
  private void parseMembers() {
    if (fields != null || elements != null) {
      return;
    }
    try (JsonParser parser = JSON.createParser(text.toCharArray())) {
      JsonToken first = parser.nextToken();
      if (first == JsonToken.START_OBJECT) {
        Map<String, JsonPatcher> members = new LinkedHashMap<>();
        for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
          parser.nextToken();
          members.put(name, member(parser));
        }
        fields = members;
      } else if (first == JsonToken.START_ARRAY) {
        List<JsonPatcher> members = new ArrayList<>();
        while (parser.nextToken() != JsonToken.END_ARRAY) {
          members.add(member(parser));
        }
        elements = members;
      }
    } catch (IOException notJson) {
      // Then it is a plain string, which like any scalar has no members.
    }
  }

  private JsonPatcher member(JsonParser parser) throws IOException {
    int start = (int) parser.currentTokenLocation().getCharOffset();
    parser.skipChildren().finishToken();
    return new JsonPatcher(text.substring(start, (int) parser.currentLocation().getCharOffset()));
  }

  private StringBuilder write(StringBuilder out) {
    String comma = "";
    if (fields != null) {
      out.append('{');
      for (Map.Entry<String, JsonPatcher> field : fields.entrySet()) {
        field
            .getValue()
            .write(out.append(comma).append(JsonPatch.quote(field.getKey())).append(':'));
        comma = ",";
      }
      return out.append('}');
    }
    if (elements != null) {
      out.append('[');
      for (JsonPatcher element : elements) {
        element.write(out.append(comma));
        comma = ",";
      }
      return out.append(']');
    }
    return out.append(text);
  }

  private static int index(String step) {
    return INDEX.matcher(step).matches() ? Integer.parseInt(step) : -1;
  }
}
