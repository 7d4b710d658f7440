package dev.firn.writer.internal;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.NullNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.writer.internal.Change.Patched;
import dev.firn.writer.internal.Change.Rescued;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.apache.iceberg.util.JsonUtil;

/** Random patches, and what they do to a tree that Jackson has read whole. */
final class PatchModel {
  private static final List<String> STEPS = List.of("a", "b\"é", "0", "2");
  private static final List<String> VALUES =
      List.of(
          "7",
          "null",
          "\"x\"",
          "[]",
          "[1,{\"a\":2},[3],4]",
          "{\"b\\\"é\":[5,6,7],\"a\":{\"0\":true}}");

  private PatchModel() {}

  static String randomValue(Random random) {
    return VALUES.get(random.nextInt(VALUES.size()));
  }

  static Patched randomPatches(Random random) {
    List<Patch> patches = new ArrayList<>();
    for (int left = 1 + random.nextInt(3); left > 0; left--) {
      List<String> path =
          random.ints(1 + random.nextInt(3), 0, STEPS.size()).mapToObj(STEPS::get).toList();
      patches.add(
          switch (random.nextInt(4)) {
            case 0 -> Patch.remove(path);
            case 1 -> Patch.truncate(path.subList(1, path.size()), random.nextInt(3));
            default -> Patch.set(path, randomValue(random));
          });
    }
    return new Patched(patches);
  }

  /** Takes and gives a text, a rescued text or null. */
  static Object apply(Object earlier, List<Patch> patches) {
    if (earlier instanceof Rescued rescued) {
      return new Rescued(null, (String) apply(rescued.text(), patches));
    }
    JsonNode tree = earlier == null ? MissingNode.getInstance() : parse((String) earlier);
    for (Patch patch : patches) {
      if (patch.kind() == Patch.Kind.SET) {
        tree = set(tree, patch.path(), parse(patch.value()));
      } else {
        takeAway(tree, patch.path(), patch);
      }
    }
    return tree.isMissingNode() ? null : tree.toString();
  }

  private static JsonNode set(JsonNode node, List<String> path, JsonNode value) {
    if (path.isEmpty()) {
      return value;
    }
    String step = path.get(0);
    JsonNode child = set(child(node, step), path.subList(1, path.size()), value);
    if (node instanceof ArrayNode array && step.matches("\\d")) {
      while (array.size() <= Integer.parseInt(step)) {
        array.addNull();
      }
      array.set(Integer.parseInt(step), child);
      return array;
    }
    return (node instanceof ObjectNode object ? object : JsonNodeFactory.instance.objectNode())
        .set(step, child);
  }

  private static void takeAway(JsonNode node, List<String> path, Patch patch) {
    if (path.isEmpty()) {
      while (node instanceof ArrayNode array && array.size() > Integer.parseInt(patch.value())) {
        array.remove(array.size() - 1);
      }
    } else if (path.size() > 1 || patch.kind() == Patch.Kind.TRUNCATE) {
      takeAway(child(node, path.get(0)), path.subList(1, path.size()), patch);
    } else if (node instanceof ObjectNode object) {
      object.remove(path.get(0));
    } else if (!child(node, path.get(0)).isMissingNode()) {
      set(node, path, NullNode.getInstance());
    }
  }

  private static JsonNode child(JsonNode node, String step) {
    return node.isArray() && step.matches("\\d")
        ? node.path(Integer.parseInt(step))
        : node.path(step);
  }

  private static JsonNode parse(String json) {
    return JsonUtil.parse(json, node -> node);
  }
}
