package dev.firn.engine.runtime;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.ParkedTables;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.TableFailures;
import dev.firn.engine.internal.absence.AbsentTable;
import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.source.ability.SupportsInferredSchema;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchTableException;

/** Loads the lake's tables for a {@link TableResolution}, and sets those aside that fail. */
final class TableLoading {
  /** A client may retry a load for minutes. The other tables wait this long for such a try. */
  private static final Duration TRY_TIMEOUT = Duration.ofSeconds(1);

  private final SessionState session;
  private final PipelineContext context;
  private final AbsentTables absent;
  private final LakeTableResolver lakeTables;
  private final Map<TableName, String> refused = new LinkedHashMap<>();

  /** For a source table, the name of the lake's table that cannot be loaded. */
  private final Map<TableName, String> unloadable = new LinkedHashMap<>();

  /** Why each table cannot be loaded that no table of the source leads to, by its name. */
  private final Map<String, String> withoutSource = new LinkedHashMap<>();

  /** The names of those of both kinds that were not asked for, as their next try is not due. */
  private final Set<String> resting = new HashSet<>();

  private long triesEndNanos;

  TableLoading(SessionState session, LakeTableResolver lakeTables) {
    this.session = session;
    this.context = session.context();
    this.absent = session.absent();
    this.lakeTables = lakeTables;
  }

  /** Returns why each of the source's tables cannot go on for which that fails. */
  Map<TableName, String> load(List<SourceTable> tables) {
    triesEndNanos = System.nanoTime() + TRY_TIMEOUT.toNanos();
    absent.all().forEach(table -> table.startLoadIfDue(() -> tryToLoad(table.name())));
    findInLake(tables);
    findWithoutSource();
    findFormer(tables);
    return refused;
  }

  /** The name of a source table's table in the lake, if that cannot be loaded. */
  Optional<String> unloadableOf(TableName source) {
    return Optional.ofNullable(unloadable.get(source));
  }

  Set<String> namesWithoutSource() {
    return withoutSource.keySet();
  }

  void parkThoseWithoutSource() {
    withoutSource.forEach(this::parkWithoutSource);
  }

  /** It stays in the checkpoints, as what it hides may be a new table's to inherit. */
  private void parkWithoutSource(String name, String reason) {
    if (absent
        .named(name)
        .flatMap(AbsentTable::source)
        .filter(session.background()::hasJob)
        .isEmpty()) {
      park(absent.addWithoutSource(name), reason);
    }
  }

  /** Parks a table that cannot be loaded, until its next try. */
  void park(AbsentTable table, String reason) {
    table.markUnloadable();
    if (table.retries().isDue() && !resting.contains(table.name())) {
      session.failures().park(table, reason, Duration.ZERO);
    }
  }

  private void findInLake(List<SourceTable> tables) {
    Map<TableName, AbsentTable> notDue = new HashMap<>();
    for (SourceTable table : tables) {
      absent
          .find(table.name())
          .filter(this::restsUnloadable)
          .ifPresent(away -> notDue.put(table.name(), away));
    }
    List<SourceTable> due =
        tables.stream().filter(table -> !notDue.containsKey(table.name())).toList();
    // One with a number at the end of its name would be loaded for the table without that number.
    notDue.values().forEach(away -> lakeTables.setAside(TableIdentifier.parse(away.name())));
    lakeTables.preload(due.stream().map(SourceTable::name).toList(), this::mayBeAlone);
    notDue.forEach(
        (name, away) -> {
          lakeTables.setAside(name);
          unloadable.put(name, away.name());
          refused.put(name, away.reason());
        });
    for (SourceTable table : due) {
      try {
        lakeTables.find(table.name(), context.rule(table.name())).ifPresent(LakeTable::state);
      } catch (RuntimeException e) {
        if (!TableFailures.concernsOneTable(e) || !TableResolution.parksForMistakes(session)) {
          throw e;
        }
        Optional<TableIdentifier> broken = lakeTables.setAside(table.name());
        // A source is told only of the checkpoint's tables that they cannot be loaded. For another,
        // it may have inferred the columns anew, and would disagree with the lake later.
        List<String> checkpointed = session.checkpoints().last().orElseThrow().tableNames();
        if (table instanceof SupportsInferredSchema
            && broken.filter(id -> !checkpointed.contains(id.toString())).isPresent()) {
          throw e;
        }
        session.failures().requireAlone(broken.map(Object::toString).orElse(""), e);
        broken.ifPresent(id -> unloadable.put(table.name(), id.toString()));
        refused.put(table.name(), TableFailures.explain(e));
      }
    }
  }

  /** In an outage of the catalog, each table would otherwise wait for its client's retries. */
  private boolean mayBeAlone(RuntimeException failure) {
    try {
      if (Failures.isServerError(failure)) {
        context.requireNotOvertaken();
      }
      return TableFailures.concernsOneTable(failure);
    } catch (RuntimeException outage) {
      return false;
    }
  }

  /** Whether a table is left alone in this cycle, as it could not be loaded and may still not. */
  private boolean restsUnloadable(AbsentTable table) {
    boolean due = table.retries().isDue();
    boolean rests = table.staysUnloadable(Duration.ofNanos(triesEndNanos - System.nanoTime()));
    if (rests && !due) {
      resting.add(table.name());
    }
    return rests;
  }

  /** Loads a table in the background. The result says whether the session may do so as well. */
  private CompletableFuture<Boolean> tryToLoad(String name) {
    long began = System.nanoTime();
    return CompletableFuture.supplyAsync(
        () -> {
          try {
            context.lake().catalog().loadTable(TableIdentifier.parse(name));
            return true;
          } catch (RuntimeException e) {
            // A quick failure costs the others nothing, and gives the table's reason as it is now.
            return e instanceof NoSuchTableException
                || System.nanoTime() - began < TRY_TIMEOUT.toNanos();
          }
        },
        task -> DaemonThreads.newThread("firn-load", task).start());
  }

  List<String> unloadableNames() {
    List<String> names = new ArrayList<>(unloadable.values());
    names.addAll(withoutSource.keySet());
    lakeTables.leftOut().keySet().stream().map(Object::toString).sorted().forEach(names::add);
    return names;
  }

  /** A new table may be a former one under another name, so it has to wait for those that fail. */
  private void findFormer(List<SourceTable> tables) {
    Optional<Checkpoint> last = session.checkpoints().last();
    if (last.isPresent()
        && tables.stream()
            .map(SourceTable::name)
            .anyMatch(name -> lakeTables.find(name, context.rule(name)).isEmpty())) {
      ParkedTables.leaveOutFormer(lakeTables, () -> last).pipelineTablesUnderAnyName();
    }
  }

  /** Sets aside the last checkpoint's other tables that cannot be loaded, such as dropped ones. */
  private void findWithoutSource() {
    // A log of events drops no table, and may describe only those that the lake can load.
    if (context.source() instanceof SupportsReplay) {
      return;
    }
    Checkpoint last = session.checkpoints().last().orElse(null);
    for (String name : last == null ? List.<String>of() : last.tableNames()) {
      TableIdentifier id = TableIdentifier.parse(name);
      Optional<AbsentTable> notDue =
          absent.named(name).filter(away -> away.source().isEmpty() && restsUnloadable(away));
      try {
        if (notDue.isPresent()) {
          lakeTables.setAside(id);
          withoutSource.put(name, notDue.get().reason());
        } else {
          lakeTables.findById(id).ifPresent(LakeTable::state);
        }
      } catch (RuntimeException e) {
        session.failures().requireAlone(name, e);
        lakeTables.setAside(id);
        withoutSource.put(name, TableFailures.explain(e));
      }
    }
  }
}
