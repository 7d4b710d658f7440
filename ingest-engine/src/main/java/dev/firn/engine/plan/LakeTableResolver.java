package dev.firn.engine.plan;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.ReadableTables;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds the lake's tables. A table says in its properties whose it is, so it keeps its name. */
public final class LakeTableResolver {

  static final String SHARED = "firn.shared";
  static final String DROPPED = "firn.source.dropped";
  static final String SOURCE_SCHEMA = "firn.source.schema";
  static final String SOURCE_TABLE = "firn.source.table";
  static final String CREATED_BY = "firn.created-by";

  private static final Logger LOG = LoggerFactory.getLogger(LakeTableResolver.class);
  private static final Duration SLOW_LOAD = Duration.ofSeconds(1);

  private final Lake lake;
  private final PipelineSettings settings;
  private final LakeTableNames names;
  private final Map<TableIdentifier, Table> loaded = new HashMap<>();
  private final Map<Namespace, List<TableIdentifier>> listed = new HashMap<>();
  private final Set<TableName> setAside = new HashSet<>();
  private final Set<TableIdentifier> unloadable = new HashSet<>();

  /** The client has spent its own retries on these, and all tables would wait for them again. */
  private final Map<TableIdentifier, RuntimeException> slowFailures = new ConcurrentHashMap<>();

  /** The former tables that are left out, with the server's error for each. */
  private final Map<TableIdentifier, RuntimeException> leftOut = new ConcurrentHashMap<>();

  private Predicate<TableIdentifier> isFormer = id -> false;
  private @Nullable TableRegistry registry;
  private boolean searched;

  /** Caches each table when it is first loaded, so create a new resolver to see later changes. */
  public LakeTableResolver(Lake lake, PipelineSettings settings) {
    this.lake = lake;
    this.settings = settings;
    this.names = new LakeTableNames(settings);
  }

  /** The same for a caller that has loaded the checkpoint table already. */
  public LakeTableResolver(Lake lake, PipelineSettings settings, TableRegistry registry) {
    this(lake, settings);
    this.registry = registry;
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

  /**
   * From now on, lists of the pipeline's tables leave out some that it no longer follows: those for
   * which the catalog or the store answers with an error while it works otherwise.
   */
  public void leaveOutFailing(Predicate<TableIdentifier> former) {
    isFormer = former;
  }

  /** The tables that {@link #leaveOutFailing} has concerned so far, and their failures. */
  public Map<TableIdentifier, RuntimeException> leftOut() {
    return Map.copyOf(leftOut);
  }

  /** Takes a table as it was loaded before, if the catalog still has it. */
  public void reuse(LakeTable table) {
    if (isListed(table.id())) {
      loaded.put(table.id(), table.table());
    }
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
          ReadableTables.list(lake, names::mayHoldPipelineTables).stream().filter(wanted));
    }
    return loadOwned(
        registered.stream()
            .filter(id -> names.mayHoldPipelineTables(id.namespace()))
            .filter(wanted));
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
    present.addAll(leftOut.keySet());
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

  /** Creates tables that this resolver then finds. */
  public LakeTableCreator creator() {
    return new LakeTableCreator(lake, settings, this);
  }

  /** Chooses a new table's name, and registers it before the table is created. */
  TableIdentifier reserveName(TableName source, TableRule rule, Set<TableIdentifier> given) {
    TableIdentifier id = nameFor(source, rule, given);
    registry().add(id);
    return id;
  }

  void created(TableIdentifier id, Table table) {
    list(id.namespace()).add(id);
    loaded.put(id, table);
  }

  /** Registers a table before the first write to it, since another pipeline may have created it. */
  public void join(LakeTable table) {
    registry().add(table.id());
  }

  private TableRegistry registry() {
    if (registry == null) {
      registry = TableRegistry.load(lake, settings.name());
    }
    return registry;
  }

  private List<LakeTable> search() {
    searched = true;
    return loadOwned(ReadableTables.list(lake, names::mayHoldPipelineTables).stream());
  }

  /** The registered tables that the catalog lacks, and that nobody has searched for yet. */
  private List<TableIdentifier> missing() {
    return registry().names().orElse(List.of()).stream()
        .filter(
            id -> names.mayHoldPipelineTables(id.namespace()) && !registry().isKnownToBeGone(id))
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
        id -> loadUnlessLeftOut(id).ifPresent(table -> readable.put(id, table)));
    loaded.putAll(readable);
    unloadable.addAll(leftOut.keySet());
    return candidates.stream()
        .filter(loaded::containsKey)
        .flatMap(id -> load(id).stream())
        .filter(table -> owners(table.table()).contains(settings.name()))
        .sorted(Comparator.comparing(LakeTable::name))
        .toList();
  }

  private Optional<Table> loadUnlessLeftOut(TableIdentifier id) {
    try {
      return ReadableTables.load(lake, id);
    } catch (RuntimeException e) {
      if (!Failures.isServerError(e) || !isFormer.test(id)) {
        throw e;
      }
      // This throws in an outage.
      TableRegistry.load(lake, settings.name());
      LOG.warn("Leaving out {}, which cannot be read: {}.", id, Failures.describe(e));
      leftOut.put(id, e);
      return Optional.empty();
    }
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
    return rule.to() != null
        ? rule.to()
        : names.freeName(source, id -> isListed(id) || given.contains(id));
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

  /** The tables that may stand for a source table. Those that are loaded come first. */
  private List<TableIdentifier> candidates(TableName source) {
    TableIdentifier given = settings.ruleFor(source).map(TableRule::to).orElse(null);
    if (given != null) {
      return list(given.namespace()).contains(given) ? List.of(given) : List.of();
    }
    return list(names.namespace(source)).stream()
        .filter(id -> LakeTableNames.hasNameOf(id, source))
        .sorted(Comparator.comparing(id -> !loaded.containsKey(id)))
        .toList();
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
}
