package dev.firn.engine.config;

import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.Mask;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/** Reads the {@code columns} of a rule, and the {@code mask-key} that its masks need. */
final class ColumnRuleParser {
  private static final Pattern DECIMAL =
      Pattern.compile("decimal\\(\\s*(\\d{1,2})\\s*,\\s*(\\d{1,2})\\s*\\)");
  private static final int MIN_KEY_LENGTH = 32;
  private static final String MAKE_A_KEY = "Make one with: openssl rand -hex 32";

  private ColumnRuleParser() {}

  /** The mask {@code hmac-sha256}, if the file has a key for it. */
  static Optional<Mask> keyedMask(ConfigNode root) {
    Optional<String> key = root.findText("mask-key");
    if (key.isPresent() && key.get().length() < MIN_KEY_LENGTH) {
      throw root.require("mask-key")
          .error(
              "has fewer than %d characters, so it could be guessed. %s"
                  .formatted(MIN_KEY_LENGTH, MAKE_A_KEY));
    }
    return key.map(Mask::hmacSha256);
  }

  static Map<String, TableRule.ColumnRule> read(ConfigNode rule, Optional<Mask> keyedMask) {
    Map<String, TableRule.ColumnRule> columns = new LinkedHashMap<>();
    rule.find("columns")
        .ifPresent(
            node ->
                node.entries()
                    .forEach((name, entry) -> columns.put(name, column(entry, keyedMask))));
    return columns;
  }

  private static TableRule.ColumnRule column(ConfigNode node, Optional<Mask> keyedMask) {
    node.allowKeys("exclude", "mask", "type", "from");
    if (node.entries().isEmpty()) {
      return TableRule.ColumnRule.AS_IT_IS;
    }
    if (node.entries().keySet().equals(Set.of("type", "from"))) {
      return encoded(type(node.require("type")), node.require("from"));
    }
    if (node.entries().size() != 1 || node.entries().containsKey("from")) {
      throw node.error("takes exactly one of exclude, mask and type");
    }
    // Not find(): a key left without a value must not let the column through.
    Map.Entry<String, ConfigNode> only = node.entries().entrySet().iterator().next();
    ConfigNode value = only.getValue();
    return switch (only.getKey()) {
      case "exclude" ->
          value.flag() ? TableRule.ColumnRule.EXCLUDED : TableRule.ColumnRule.AS_IT_IS;
      case "mask" -> TableRule.ColumnRule.masked(mask(value, keyedMask));
      default -> TableRule.ColumnRule.typed(type(value), "");
    };
  }

  private static Mask mask(ConfigNode node, Optional<Mask> keyedMask) {
    if (node.oneOf("hmac-sha256", "sha256").equals("sha256")) {
      return Mask.SHA256;
    }
    return keyedMask.orElseThrow(
        () ->
            node.error(
                "needs a secret in mask-key, at the top level of the file, which is missing or"
                    + " empty. "
                    + MAKE_A_KEY));
  }

  private static TableRule.ColumnRule encoded(Type type, ConfigNode from) {
    String encoding =
        switch (type.typeId()) {
          case DECIMAL -> from.oneOf("base64");
          case TIME, TIMESTAMP -> from.oneOf("seconds", "millis", "micros", "nanos");
          default -> throw from.error("goes only with a decimal, a time or a timestamp");
        };
    return TableRule.ColumnRule.typed(type, encoding);
  }

  private static Type type(ConfigNode node) {
    Matcher decimal = DECIMAL.matcher(node.text().strip().toLowerCase(Locale.ROOT));
    if (!decimal.matches()) {
      return Types.fromPrimitiveString(
          node.oneOf(
              "string",
              "boolean",
              "int",
              "long",
              "float",
              "double",
              "decimal(P,S)",
              "date",
              "time",
              "timestamp",
              "timestamptz",
              "uuid",
              "binary"));
    }
    int precision = Integer.parseInt(decimal.group(1));
    int scale = Integer.parseInt(decimal.group(2));
    if (precision < 1 || precision > 38 || scale > precision) {
      throw node.error("needs a precision from 1 to 38, and a scale no larger");
    }
    return Types.DecimalType.of(precision, scale);
  }
}
