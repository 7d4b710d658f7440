package dev.firn.engine.plan;

import dev.firn.engine.config.LakeSettings;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.util.Locale;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;

/** The names that a pipeline's source tables can have in the lake. It asks no catalog. */
public final class LakeTableNames {
  private static final Pattern NUMBER_SUFFIX = Pattern.compile("(_\\d+)?");
  private static final Set<String> RESERVED_NAMESPACES =
      Set.of(LakeSettings.META_NAMESPACE, "information_schema", "system");

  private final PipelineSettings settings;

  public LakeTableNames(PipelineSettings settings) {
    this.settings = settings;
  }

  /** Whether a lake table's name is one that a source table can have got. */
  public boolean mayStandFor(TableIdentifier id, TableName source) {
    TableIdentifier given = settings.ruleFor(source).map(TableRule::to).orElse(null);
    return given != null
        ? given.equals(id)
        : id.namespace().equals(namespace(source)) && hasNameOf(id, source);
  }

  /** Whether a table's name needs no sanitizing. Such a table gets its name before others can. */
  static boolean keepsName(TableName source) {
    return sanitize(source.schema()).equals(source.schema())
        && sanitize(source.table()).equals(source.table());
  }

  /** Tables under an earlier namespace prefix, or an earlier name from a rule, no longer count. */
  boolean mayHoldPipelineTables(Namespace namespace) {
    String name = namespace.toString();
    return !name.equals(LakeSettings.META_NAMESPACE)
        && (name.startsWith(settings.lake().namespacePrefix())
            || settings.tables().stream()
                .anyMatch(rule -> rule.to() != null && rule.to().namespace().equals(namespace)));
  }

  Namespace namespace(TableName source) {
    String name = settings.lake().namespacePrefix() + sanitize(source.schema());
    return Namespace.of(RESERVED_NAMESPACES.contains(name) ? name + "_2" : name);
  }

  static boolean hasNameOf(TableIdentifier id, TableName source) {
    String name = sanitize(source.table());
    return id.name().startsWith(name)
        && NUMBER_SUFFIX.matcher(id.name().substring(name.length())).matches();
  }

  /** The table's own name, or the first with a number that is not taken and that no rule gives. */
  TableIdentifier freeName(TableName source, Predicate<TableIdentifier> taken) {
    Namespace namespace = namespace(source);
    TableIdentifier id = TableIdentifier.of(namespace, sanitize(source.table()));
    for (int number = 2; taken.test(id) || isGivenByRule(id); number++) {
      id = TableIdentifier.of(namespace, sanitize(source.table()) + "_" + number);
    }
    return id;
  }

  private boolean isGivenByRule(TableIdentifier id) {
    return settings.tables().stream().anyMatch(rule -> id.equals(rule.to()));
  }

  /** Lower-cases a name and replaces special characters, as Trino and Glue require. */
  private static String sanitize(String name) {
    return name.toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9_]", "_");
  }
}
