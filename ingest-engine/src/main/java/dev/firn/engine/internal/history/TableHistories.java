package dev.firn.engine.internal.history;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.table.SnapshotTags;
import dev.firn.engine.context.ParkTableException;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.TableFailures;
import dev.firn.engine.internal.job.LakeWork;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableCreator;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TableState;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.ability.SupportsLineage;
import dev.firn.source.ability.SupportsReadLimits;
import dev.firn.source.ability.SupportsWatermark;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import dev.firn.writer.history.HistoryTable;
import dev.firn.writer.spec.TableSpec;
import java.time.Instant;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.TableUtil;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds, creates and catches up history tables. A table names its history in a property, so that
 * keeps its name whatever other tables come and go. It stands for no source table, and so no
 * resolver finds it.
 */
public final class TableHistories {
  private static final Logger LOG = LoggerFactory.getLogger(TableHistories.class);

  /** The UUID of the table whose history it is. */
  private static final String HISTORY_OF = "firn.history.of";

  /** The lake's table of the same source table under an earlier name, whose versions it takes. */
  private static final String CONTINUES = "firn.history.continues";

  private TableHistories() {}

  public static boolean isKept(PipelineContext context, LakeTable target) {
    return context
        .settings()
        .ruleFor(target.source())
        .filter(rule -> rule.writeMode().history())
        .isPresent();
  }

  /** The present, by the source's own clock if a history needs that. Uses the session's source. */
  public static Instant sourceTime(PipelineContext context) {
    return context.source() instanceof SupportsWatermark source
            && context.settings().tables().stream().anyMatch(rule -> rule.writeMode().history())
        ? source.clock()
        : Instant.now();
  }

  /** The name of the history that a table has or had. */
  public static Optional<TableIdentifier> idOf(LakeTable target) {
    return Optional.ofNullable(target.table().properties().get(HistoryTable.NAME_PROPERTY))
        .map(name -> TableIdentifier.of(target.id().namespace(), name));
  }

  /** Loads a table's history, also one that is no longer kept. */
  public static Optional<LakeTable> load(Lake lake, LakeTable target) {
    try {
      return idOf(target)
          .flatMap(id -> load(lake, target, id))
          .filter(history -> belongsTo(history, target));
    } catch (RuntimeException e) {
      throw blame(target, e);
    }
  }

  /**
   * Gives a plan the kept histories of some tables, by the tables' names. The loads overlap. They
   * end at a failure, which {@link #prepare} then meets for the table that it concerns.
   *
   * @param idle whether nothing has happened to a table since the last plan, whose load will do
   */
  public static Map<String, LakeTable> preload(
      PipelineContext context, List<LakeTable> targets, Predicate<LakeTable> idle) {
    Map<String, LakeTable> histories = new ConcurrentHashMap<>();
    List<LakeTable> kept = targets.stream().filter(target -> isKept(context, target)).toList();
    for (LakeTable target : kept) {
      planned(context, target)
          .filter(unused -> idle.test(target))
          .ifPresent(history -> histories.put(target.name(), history));
    }
    AtomicBoolean failed = new AtomicBoolean();
    Overlap.forEachTable(
        kept.stream().filter(target -> !histories.containsKey(target.name())).toList(),
        target -> {
          try {
            if (!failed.get()) {
              load(context.lake(), target).ifPresent(each -> histories.put(target.name(), each));
            }
          } catch (RuntimeException e) {
            LOG.debug("Could not load the history of {} ahead", target.name(), e);
            failed.set(true);
          }
        });
    return histories;
  }

  /** Some tables, each followed by its history if it has one. */
  public static List<LakeTable> withHistories(Lake lake, List<LakeTable> targets) {
    return targets.stream()
        .flatMap(target -> Stream.concat(Stream.of(target), load(lake, target).stream()))
        .toList();
  }

  /** A table's history as its plan or its last job has left it. Empty if none is kept. */
  public static Optional<LakeTable> planned(PipelineContext context, LakeTable target) {
    return context
        .histories()
        .loaded(target.name())
        .flatMap(history -> idOf(target).map(id -> asLakeTable(target, id, history)));
  }

  /**
   * Whether a table's history may have rows that the source now withholds. Only the source could
   * tell which versions those are, and it no longer has them.
   */
  public static boolean mayHaveWithheldRows(LakeTable target, SourceTable source) {
    return source instanceof SupportsReadLimits limits
        && limits.withholdsRowsSince(target.state().fingerprint());
  }

  /**
   * Makes a table's history ready for a plan, and returns the work that has to come before the
   * plan, if there is any. A copy or a replay catches the history up when it has committed.
   *
   * @param preloaded what {@link #preload} has given
   */
  public static Optional<LakeWork> prepare(
      PipelineContext context,
      TablePlan plan,
      LakeTableResolver lakeTables,
      Map<String, LakeTable> preloaded) {
    LakeTable target = plan.target();
    if (!isKept(context, target)) {
      context.histories().remove(target.name());
      return Optional.empty();
    }
    // The history of a table that the log cannot follow may have failed after its copy.
    if (plan instanceof TablePlan.Idle idle && idle.state().status() != TableState.Status.COPIED) {
      return Optional.empty();
    }
    LakeTable history;
    try {
      history =
          Optional.ofNullable(preloaded.get(target.name()))
              .or(() -> load(context.lake(), target))
              .orElseGet(() -> create(context, target, findFormer(plan, lakeTables)));
    } catch (FirnException.BadSettings denied) {
      // The planner would take this for a mistake in the pipeline file, and stop all tables.
      throw new TableUnavailableException(
          target.source(), "Its history table cannot be loaded or created. " + denied.getMessage());
    }
    context.histories().setLoaded(target.name(), history.table());
    if (plan instanceof TablePlan.Copy
        || (plan instanceof TablePlan.Follow follow && follow.replacesRows())
        || !isBehind(context, target, history)) {
      return Optional.empty();
    }
    if (!target.state().hasContent()) {
      catchUp(context, target);
      return Optional.empty();
    }
    return Optional.of(
        new LakeWork("Its history is being brought up to date.", job -> catchUp(job, target)));
  }

  /**
   * Makes a table's history equal to it, if one is kept. One that no longer is has to be purged
   * along with the table all the same. Neither may have a writer with changes.
   */
  public static Optional<LakeTable> catchUp(PipelineContext context, LakeTable target) {
    boolean kept = isKept(context, target);
    if (!kept && !target.table().properties().containsKey(TableSpec.PURGE_PENDING)) {
      return Optional.empty();
    }
    LakeTable history = load(context.lake(), target).orElse(null);
    if (history != null) {
      run(
          target,
          () -> {
            if (history.snapshotId().isEmpty()) {
              inherit(context, target, history);
            }
            of(context, target, history).catchUp(heartbeat(context));
          });
      if (kept) {
        context.histories().setLoaded(target.name(), history.table());
        record(context, target, history);
      }
    }
    return Optional.ofNullable(history);
  }

  /** Has checkpoints list a history's present snapshot with its table's. */
  public static void record(PipelineContext context, LakeTable target, LakeTable history) {
    if (isKept(context, target)) {
      context
          .histories()
          .put(target.name(), target.snapshotId(), history.name(), history.snapshotId(), true);
    }
  }

  /** Runs a step on a table's history, so that a failure names both. */
  static void run(LakeTable target, Runnable step) {
    try {
      ParkTableException.guard(target.source(), step);
    } catch (RuntimeException e) {
      throw blame(target, e);
    }
  }

  private static boolean isBehind(PipelineContext context, LakeTable target, LakeTable history) {
    try {
      return of(context, target, history).isBehind();
    } catch (RuntimeException e) {
      throw blame(target, e);
    }
  }

  private static RuntimeException blame(LakeTable target, RuntimeException failure) {
    idOf(target).ifPresent(id -> TableFailures.markAsOfHistory(failure, id.toString()));
    return failure;
  }

  static HistoryTable of(PipelineContext context, LakeTable target, LakeTable history) {
    TableRule rule = context.rule(target.source());
    Map<String, String> properties = new HashMap<>(rule.properties());
    properties.put(TableSpec.COPY_ON_WRITE, Boolean.toString(rule.writeMode().copyOnWrite()));
    return new HistoryTable(
        target.table(),
        history.table(),
        properties,
        context.settings().writerSettings(),
        context.allocator());
  }

  static Runnable heartbeat(PipelineContext context) {
    return () -> {
      if (context.cancelled().getAsBoolean() || context.control().isGracePeriodOver()) {
        throw new CancellationException();
      }
      context.control().activity().health().progressed();
    };
  }

  /** Only a source whose tables have an identity tells a renamed table from a new one. */
  private static Optional<LakeTable> findFormer(TablePlan plan, LakeTableResolver lakeTables) {
    if (!(plan instanceof TablePlan.Copy copy)
        || plan.target().state().hasContent()
        || SupportsLineage.lineageOf(copy.mapping().source()).identities().isEmpty()) {
      return Optional.empty();
    }
    return lakeTables.pipelineTables(id -> !id.equals(plan.target().id())).stream()
        .filter(
            other ->
                idOf(other).isPresent()
                    && other.state().identity().equals(copy.mapping().source().identity())
                    && !mayHaveWithheldRows(other, copy.mapping().source()))
        .max(Comparator.comparingLong(other -> other.table().currentSnapshot().timestampMillis()));
  }

  /** A column is taken over only if both tables treat it alike, so none that is hidden now. */
  private static void inherit(PipelineContext context, LakeTable target, LakeTable history) {
    LakeTable former =
        Optional.ofNullable(history.table().properties().get(CONTINUES))
            .flatMap(name -> load(context.lake(), target, TableIdentifier.parse(name)))
            .filter(table -> table.state().identity().equals(target.state().identity()))
            .orElse(null);
    if (former == null) {
      return;
    }
    Map<Integer, Integer> formerIds = new HashMap<>();
    for (TableState.Column old : former.state().columns()) {
      target.state().columns().stream()
          .filter(
              now ->
                  now.source().id() == old.source().id() && now.treatment().equals(old.treatment()))
          .forEach(now -> formerIds.put(now.fieldId(), old.fieldId()));
    }
    load(context.lake(), former)
        .ifPresent(
            earlier ->
                of(context, target, history)
                    .inherit(earlier.table(), formerIds, heartbeat(context)));
  }

  /** After a crash, the search for a name finds the table that was created and not yet named. */
  private static LakeTable create(
      PipelineContext context, LakeTable target, Optional<LakeTable> former) {
    String wanted = target.id().name() + "_history";
    for (int number = 1; ; number++) {
      TableIdentifier id =
          TableIdentifier.of(target.id().namespace(), number == 1 ? wanted : wanted + "_" + number);
      if (context.settings().tables().stream().anyMatch(rule -> id.equals(rule.to()))) {
        continue;
      }
      LakeTable history =
          load(context.lake(), target, id).orElseGet(() -> create(context, target, id, former));
      if (belongsTo(history, target)) {
        SnapshotTags.commitWithRetries(
            target.table(),
            latest ->
                TableMetadata.buildFrom(latest)
                    .setProperties(Map.of(HistoryTable.NAME_PROPERTY, id.name()))
                    .build());
        if (number > 1) {
          LOG.warn(
              "The history of {} is in {}, as the name {} is taken.", target.name(), id, wanted);
        }
        return history;
      }
    }
  }

  private static LakeTable create(
      PipelineContext context, LakeTable target, TableIdentifier id, Optional<LakeTable> former) {
    Map<String, String> properties =
        new HashMap<>(
            Map.of(
                TableProperties.FORMAT_VERSION,
                Integer.toString(TableUtil.formatVersion(target.table())),
                HISTORY_OF,
                target.table().uuid().toString()));
    former.ifPresent(table -> properties.put(CONTINUES, table.name()));
    return asLakeTable(
        target,
        id,
        LakeTableCreator.create(context.lake(), id, HistoryTable.FIRST_SCHEMA, properties));
  }

  private static Optional<LakeTable> load(Lake lake, LakeTable target, TableIdentifier id) {
    try {
      return Optional.of(asLakeTable(target, id, lake.catalog().loadTable(id)));
    } catch (NoSuchTableException e) {
      return Optional.empty();
    }
  }

  private static boolean belongsTo(LakeTable history, LakeTable target) {
    return target.table().uuid().toString().equals(history.table().properties().get(HISTORY_OF));
  }

  private static LakeTable asLakeTable(LakeTable target, TableIdentifier id, Table history) {
    return new LakeTable(id, target.source(), history, target.pipeline());
  }
}
