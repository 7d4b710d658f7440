package dev.firn.engine.plan;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ReadAhead;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.ReadableTables;
import dev.firn.engine.config.LakeSettings;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.jspecify.annotations.Nullable;

/**
 * Finds and creates the lake's tables. A table says in its properties whose it is, so it keeps its
 * name.
 */
public final class LakeTableResolver {

  static final String SHARED = "firn.shared";
  static final String DROPPED = "firn.source.dropped";
  private static final String SOURCE_SCHEMA = "firn.source.schema";
  private static final String SOURCE_TABLE = "firn.source.table";
  private static final String CREATED_BY = "firn.created-by";
  private static final Pattern NUMBER_SUFFIX = Pattern.compile("(_\\d+)?");
  private static final Set<String> RESERVED_NAMESPACES =
      Set.of(LakeSettings.META_NAMESPACE, "information_schema", "system");

  private static final Duration SLOW_LOAD = Duration.ofSeconds(1);

  private record NewTable(TableIdentifier id, SourceTable source, TableRule rule, Schema schema) {}

  private final Lake lake;
  private final PipelineSettings settings;
  private final Map<TableIdentifier, Table> loaded = new HashMap<>();
  private final Map<Namespace, List<TableIdentifier>> listed = new HashMap<>();
  private final Set<TableName> setAside = new HashSet<>();
  private final Set<TableIdentifier> unloadable = new HashSet<>();

  /** The client has spent its own retries on these, and all tables would wait for them again. */
  private final Map<TableIdentifier, RuntimeException> slowFailures = new ConcurrentHashMap<>();

  private @Nullable TableRegistry registry;
  private boolean searched;

  /** Caches each table when it is first loaded, so create a new resolver to see later changes. */
  public LakeTableResolver(Lake lake, PipelineSettings settings) {
    this.lake = lake;
    this.settings = settings;
  }

  /** The same for a caller that has loaded the checkpoint table already. */
  public LakeTableResolver(Lake lake, PipelineSettings settings, TableRegistry registry) {
    this(lake, settings);
    this.registry = registry;
  }

  /** Creates a table, and its namespace if need be, with the properties that all of Firn's have. */
  public static Table create(
      Lake lake, TableIdentifier id, Schema schema, Map<String, String> properties) {
    createNamespace(lake, id.namespace());
    return createTable(lake, id, schema, properties);
  }

  private static void createNamespace(Lake lake, Namespace namespace) {
    if (!lake.namespaces().namespaceExists(namespace)) {
      try {
        lake.namespaces().createNamespace(namespace);
      } catch (RuntimeException e) {
        if (!lake.namespaces().namespaceExists(namespace)) {
          throw e;
        }
      }
    }
  }

  private static Table createTable(
      Lake lake, TableIdentifier id, Schema schema, Map<String, String> properties) {
    return lake.catalog()
        .buildTable(id, schema)
        .withProperty(TableProperties.METADATA_DELETE_AFTER_COMMIT_ENABLED, "true")
        .withProperties(properties)
        .create();
  }

  /** The table of that name, if it stands for a source table. */
  public Optional<LakeTable> findById(TableIdentifier id) {
    return isListed(id) ? load(id) : Optional.empty();
  }

  /**
   * Loads the tables that {@link #find} will need side by side, as a remote catalog takes long for
   * each.
   *
   * @param leftToFind the failures that only {@link #find} is to throw
   */
  public void preload(List<TableName> sources, Predicate<RuntimeException> leftToFind) {
    Map<TableIdentifier, Table> tables = new ConcurrentHashMap<>();
    AtomicBoolean failed = new AtomicBoolean();
    Overlap.forEachTable(
        sources.stream()
            .flatMap(source -> candidates(source).stream())
            .distinct()
            .filter(id -> !loaded.containsKey(id) && !unloadable.contains(id))
            .toList(),
        id -> {
          try {
            if (!failed.get()) {
              tables.put(id, loadTable(id));
            }
          } catch (RuntimeException e) {
            if (!leftToFind.test(e)) {
              failed.set(true);
              throw e;
            }
          }
        });
    tables.forEach(loaded::putIfAbsent);
  }

  /**
   * Treats a source table for which {@link #find} has failed as one that the lake does not have.
   * Returns the lake's table that cannot be loaded, if that was the cause.
   */
  public Optional<TableIdentifier> setAside(TableName source) {
    setAside.add(source);
    List<TableIdentifier> broken =
        candidates(source).stream().filter(id -> !isReadable(id)).toList();
    unloadable.addAll(broken);
    return broken.stream().findFirst();
  }

  /** Treats a table for which {@link #findById} has failed as one that the lake does not have. */
  public void setAside(TableIdentifier id) {
    unloadable.add(id);
  }

  /** Takes a table as it was loaded before, if the catalog still has it. */
  public void reuse(LakeTable table) {
    if (isListed(table.id())) {
      loaded.put(table.id(), table.table());
    }
  }

  /** Whether a lake table's name is one that a source table can have got. It asks no catalog. */
  public boolean mayStandFor(TableIdentifier id, TableName source) {
    TableIdentifier given = settings.ruleFor(source).map(TableRule::to).orElse(null);
    return given != null
        ? given.equals(id)
        : id.namespace().equals(namespace(source)) && hasNameOf(id, source);
  }

  /** Every table that this pipeline has created or written to. */
  public List<LakeTable> pipelineTables() {
    return pipelineTables(id -> true);
  }

  /** Some of those. The others are not loaded. */
  public List<LakeTable> pipelineTables(Predicate<TableIdentifier> wanted) {
    List<TableIdentifier> registered = registry().names().orElse(null);
    if (registered == null) {
      return loadOwned(
          ReadableTables.list(lake, this::mayHoldPipelineTables).stream().filter(wanted));
    }
    return loadOwned(
        registered.stream().filter(id -> mayHoldPipelineTables(id.namespace())).filter(wanted));
  }

  /** The same, and searches the catalog if one of them is missing, as it may have a new name. */
  public List<LakeTable> pipelineTablesUnderAnyName() {
    List<LakeTable> registered = pipelineTables();
    return missing().isEmpty() ? registered : search();
  }

  /**
   * Stores the names of the pipeline's tables that have been loaded, and those that some source
   * tables have or will get. Only the holder of the pipeline's lock may call this, after it has
   * looked for each of them.
   *
   * @param checkpointed the last checkpoint's tables, which count even if they cannot be loaded
   */
  public void register(List<TableName> sources, List<String> checkpointed) {
    // A table that is older than a new checkpoint table shows that an earlier one was dropped.
    if (registry().names().isEmpty() && !(registry().isNew() && loadedOwn().isEmpty())) {
      search();
    }
    Set<TableIdentifier> present = new HashSet<>(loadedOwn());
    checkpointed.stream()
        .map(TableIdentifier::parse)
        .filter(unloadable::contains)
        .forEach(present::add);
    for (TableName source : sources) {
      TableRule rule = settings.ruleFor(source).orElseThrow();
      present.add(
          find(source, rule).map(LakeTable::id).orElseGet(() -> nameFor(source, rule, Set.of())));
    }
    registry().complete(present, searched ? missing() : List.of());
  }

  public Optional<LakeTable> find(TableName source, TableRule rule) {
    if (setAside.contains(source)) {
      return Optional.empty();
    }
    Optional<LakeTable> found;
    if (rule.to() != null) {
      found = findById(rule.to());
      if (found.isEmpty() && list(rule.to().namespace()).contains(rule.to())) {
        throw new FirnException.BadSettings(
            "%s: %s exists, and Firn did not make it. Choose another name."
                .formatted(rule.origin(), rule.to()));
      }
    } else {
      found =
          candidates(source).stream()
              .flatMap(id -> load(id).stream())
              .filter(table -> table.source().equals(source))
              .findAny();
    }
    found.ifPresent(table -> checkOwner(table, source, rule));
    return found.map(table -> new LakeTable(table.id(), source, table.table(), settings.name()));
  }

  public LakeTable create(SourceTable source, TableRule rule) {
    return createAll(
            List.of(source),
            unused -> rule,
            (unused, failure) -> {
              throw failure;
            })
        .get(0);
  }

  /**
   * Creates a table for each of some source tables, side by side. They get their names in order.
   *
   * @param onFailure takes each table that could not be created, and may throw
   */
  public List<LakeTable> createAll(
      List<SourceTable> sources,
      Function<SourceTable, TableRule> rules,
      BiConsumer<SourceTable, RuntimeException> onFailure) {
    List<NewTable> named = new ArrayList<>();
    Set<TableIdentifier> given = new HashSet<>();
    Set<Namespace> present = new HashSet<>();
    for (SourceTable source : sources) {
      try {
        TableRule rule = rules.apply(source);
        TableIdentifier id = nameFor(source.name(), rule, given);
        registry().add(id);
        if (!present.contains(id.namespace())) {
          createNamespace(lake, id.namespace());
          present.add(id.namespace());
        }
        named.add(new NewTable(id, source, rule, firstSchema(source, rule)));
        given.add(id);
      } catch (RuntimeException e) {
        onFailure.accept(source, e);
      }
    }
    List<LakeTable> created = new ArrayList<>();
    try (ReadAhead<Runnable> outcomes =
        Overlap.readAhead(named, table -> 0, table -> tryToCreate(table, created, onFailure))) {
      outcomes.forEachRemaining(Runnable::run);
    }
    return created;
  }

  /** Runs on any thread, and returns what is left to do on the resolver's. */
  private Runnable tryToCreate(
      NewTable wanted,
      List<LakeTable> created,
      BiConsumer<SourceTable, RuntimeException> onFailure) {
    try {
      Table table = createTable(lake, wanted.id, wanted.schema, properties(wanted));
      return () -> {
        list(wanted.id.namespace()).add(wanted.id);
        loaded.put(wanted.id, table);
        created.add(new LakeTable(wanted.id, wanted.source.name(), table, settings.name()));
      };
    } catch (RuntimeException e) {
      return () -> onFailure.accept(wanted.source, e);
    }
  }

  private static Schema firstSchema(SourceTable source, TableRule rule) {
    TableRule usable =
        TableRuleValidator.findMismatch(rule, source).isEmpty()
            ? rule
            : TableRule.plain(rule.match(), null, rule.compatibility(), rule.origin());
    return SchemaMapper.mapNewTable(source, usable).spec().schema();
  }

  private Map<String, String> properties(NewTable table) {
    return Map.of(
        TableProperties.FORMAT_VERSION,
        Integer.toString(settings.lake().formatVersion()),
        SOURCE_SCHEMA,
        table.source.name().schema(),
        SOURCE_TABLE,
        table.source.name().table(),
        SHARED,
        Boolean.toString(table.rule.shared()),
        CREATED_BY,
        settings.name());
  }

  /** Registers a table before the first write to it, since another pipeline may have created it. */
  public void join(LakeTable table) {
    registry().add(table.id());
  }

  /** Whether a table's name needs no sanitizing. Such a table gets its name before others can. */
  static boolean keepsName(TableName source) {
    return sanitize(source.schema()).equals(source.schema())
        && sanitize(source.table()).equals(source.table());
  }

  private TableRegistry registry() {
    if (registry == null) {
      registry = TableRegistry.load(lake, settings.name());
    }
    return registry;
  }

  private List<LakeTable> search() {
    searched = true;
    return loadOwned(ReadableTables.list(lake, this::mayHoldPipelineTables).stream());
  }

  /** The registered tables that the catalog lacks, and that nobody has searched for yet. */
  private List<TableIdentifier> missing() {
    return registry().names().orElse(List.of()).stream()
        .filter(id -> mayHoldPipelineTables(id.namespace()) && !registry().isKnownToBeGone(id))
        .filter(id -> !loaded.containsKey(id) && !unloadable.contains(id))
        .toList();
  }

  private List<LakeTable> loadOwned(Stream<TableIdentifier> ids) {
    List<TableIdentifier> candidates = ids.distinct().toList();
    Map<TableIdentifier, Table> readable = new ConcurrentHashMap<>();
    Overlap.forEachTable(
        candidates.stream()
            .filter(id -> !loaded.containsKey(id) && !unloadable.contains(id))
            .toList(),
        id -> ReadableTables.load(lake, id).ifPresent(table -> readable.put(id, table)));
    loaded.putAll(readable);
    return candidates.stream()
        .filter(loaded::containsKey)
        .flatMap(id -> load(id).stream())
        .filter(table -> owners(table.table()).contains(settings.name()))
        .sorted(Comparator.comparing(LakeTable::name))
        .toList();
  }

  private List<TableIdentifier> loadedOwn() {
    return loaded.entrySet().stream()
        .filter(table -> owners(table.getValue()).contains(settings.name()))
        .map(Map.Entry::getKey)
        .toList();
  }

  private boolean isListed(TableIdentifier id) {
    return list(id.namespace()).contains(id);
  }

  /** Avoids the names that are given to other new tables, which the catalog does not have yet. */
  private TableIdentifier nameFor(TableName source, TableRule rule, Set<TableIdentifier> given) {
    return rule.to() != null ? rule.to() : freeName(source, given);
  }

  private void checkOwner(LakeTable table, TableName source, TableRule rule) {
    List<String> others =
        owners(table.table()).stream().filter(owner -> !owner.equals(settings.name())).toList();
    if (!others.isEmpty()
        && !(rule.shared() && Boolean.parseBoolean(table.table().properties().get(SHARED)))) {
      throw new FirnException.BadSettings(
          "%s belongs to the pipeline %s, and was left alone. Give %s another name with to or lake.namespace-prefix, or set shared: true for it in both pipelines."
              .formatted(table.name(), others.get(0), source));
    }
  }

  private static Set<String> owners(Table table) {
    Set<String> owners = new TreeSet<>(CommittedPosition.pipelines(table.properties()));
    owners.add(table.properties().getOrDefault(CREATED_BY, ""));
    return owners;
  }

  /** Tables under an earlier namespace prefix, or an earlier name from a rule, no longer count. */
  private boolean mayHoldPipelineTables(Namespace namespace) {
    String name = namespace.toString();
    return !name.equals(LakeSettings.META_NAMESPACE)
        && (name.startsWith(settings.lake().namespacePrefix())
            || settings.tables().stream()
                .anyMatch(rule -> rule.to() != null && rule.to().namespace().equals(namespace)));
  }

  private TableIdentifier freeName(TableName source, Set<TableIdentifier> given) {
    Namespace namespace = namespace(source);
    TableIdentifier id = TableIdentifier.of(namespace, sanitize(source.table()));
    for (int number = 2; isTaken(id) || given.contains(id); number++) {
      id = TableIdentifier.of(namespace, sanitize(source.table()) + "_" + number);
    }
    return id;
  }

  private boolean isTaken(TableIdentifier id) {
    return list(id.namespace()).contains(id)
        || settings.tables().stream().anyMatch(rule -> id.equals(rule.to()));
  }

  private Namespace namespace(TableName source) {
    String name = settings.lake().namespacePrefix() + sanitize(source.schema());
    return Namespace.of(RESERVED_NAMESPACES.contains(name) ? name + "_2" : name);
  }

  /** The tables that may stand for a source table. Those that are loaded come first. */
  private List<TableIdentifier> candidates(TableName source) {
    TableIdentifier given = settings.ruleFor(source).map(TableRule::to).orElse(null);
    if (given != null) {
      return list(given.namespace()).contains(given) ? List.of(given) : List.of();
    }
    return list(namespace(source)).stream()
        .filter(id -> hasNameOf(id, source))
        .sorted(Comparator.comparing(id -> !loaded.containsKey(id)))
        .toList();
  }

  private static boolean hasNameOf(TableIdentifier id, TableName source) {
    String name = sanitize(source.table());
    return id.name().startsWith(name)
        && NUMBER_SUFFIX.matcher(id.name().substring(name.length())).matches();
  }

  private boolean isReadable(TableIdentifier id) {
    try {
      return Optional.ofNullable(loaded.get(id))
          .map(table -> TableState.of(table, settings.name()))
          .isPresent();
    } catch (FirnException.NeedsDecision damagedState) {
      return false;
    }
  }

  private Optional<LakeTable> load(TableIdentifier id) {
    if (unloadable.contains(id)) {
      return Optional.empty();
    }
    Table table = loaded.computeIfAbsent(id, this::loadTable);
    String schema = table.properties().get(SOURCE_SCHEMA);
    String name = table.properties().get(SOURCE_TABLE);
    return schema == null || name == null
        ? Optional.empty()
        : Optional.of(new LakeTable(id, new TableName(schema, name), table, settings.name()));
  }

  private Table loadTable(TableIdentifier id) {
    RuntimeException known = slowFailures.get(id);
    if (known != null) {
      throw known;
    }
    long began = System.nanoTime();
    try {
      return lake.catalog().loadTable(id);
    } catch (RuntimeException e) {
      if (System.nanoTime() - began > SLOW_LOAD.toNanos()) {
        slowFailures.put(id, e);
      }
      throw e;
    }
  }

  private List<TableIdentifier> list(Namespace namespace) {
    return listed.computeIfAbsent(
        namespace,
        unused ->
            new ArrayList<>(
                lake.namespaces().namespaceExists(namespace)
                    ? lake.catalog().listTables(namespace)
                    : List.of()));
  }

  /** Lower-cases a name and replaces special characters, as Trino and Glue require. */
  private static String sanitize(String name) {
    return name.toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9_]", "_");
  }
}
