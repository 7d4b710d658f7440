package dev.firn.engine.runtime;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.ParkedTables;
import dev.firn.engine.config.MaintenanceSettings;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.TableConditions.TableCondition;
import dev.firn.engine.internal.history.TableHistories;
import dev.firn.engine.internal.maintenance.MaintenanceScheduler;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TableState;
import dev.firn.engine.service.Operation;
import dev.firn.engine.service.Reply;
import dev.firn.engine.service.Request;
import dev.firn.engine.service.SettingsDigest;
import dev.firn.source.support.JsonTrees;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.stream.Stream;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotSummary;
import org.apache.iceberg.util.PropertyUtil;

/** {@code firn maintain}. Its result is the number of compactions. */
final class MaintainOperation implements Operation<Integer> {
  static final String KIND = "maintain";

  /** Each hand-over costs the session a new plan, so small tables leave the stream together. */
  private static final int MAX_TABLES_AT_ONCE = 16;

  private static final long MAX_BYTES_AT_ONCE = 256L << 20;

  private final IngestEngine engine;
  private final Effort effort;
  private volatile String step = "The service is maintaining the tables.";

  MaintainOperation(IngestEngine engine, Effort effort) {
    this.engine = engine;
    this.effort = effort;
  }

  static MaintainOperation of(IngestEngine engine, JsonNode arguments) {
    return new MaintainOperation(
        engine, arguments.path("all-files").asBoolean() ? Effort.EVERYTHING : Effort.THOROUGH);
  }

  /** A service with a shorter retention would remove snapshots that the command's file keeps. */
  @Override
  public Request toRequest(PipelineSettings settings) {
    MaintenanceSettings maintenance = settings.maintenance();
    return new Request(
        KIND,
        JsonTrees.object().put("all-files", effort == Effort.EVERYTHING),
        SettingsDigest.of(List.of(maintenance.retention(), maintenance.policy(effort))));
  }

  @Override
  public boolean needsSession() {
    return false;
  }

  @Override
  public Integer runAlone(PipelineSettings settings) {
    return engine.withLockedContext(
        settings,
        context -> {
          if (!CheckpointTable.exists(context.lake(), settings.name())) {
            return 0;
          }
          try (CheckpointTable checkpoints =
              CheckpointTable.open(settings, context.lake(), context.allocator())) {
            List<LakeTable> tables =
                ParkedTables.setAside(
                        new LakeTableResolver(context.lake(), settings), checkpoints.last())
                    .pipelineTables();
            return MaintenanceScheduler.runToCompletion(
                context,
                checkpoints,
                TableHistories.withHistories(context.lake(), tables),
                effort,
                ChronoUnit.FOREVER.getDuration());
          }
        });
  }

  @Override
  public CompletableFuture<Integer> runBeside(PipelineSettings settings) {
    CompletableFuture<Integer> result = new CompletableFuture<>();
    return result.completeAsync(
        () ->
            engine.withContext(
                settings, context -> maintainBeside(context.cancelledWhen(result::isDone), result)),
        task -> DaemonThreads.newThread("firn-maintain", task).start());
  }

  @Override
  public Reply.Running progress() {
    return new Reply.Running(step, 0, 0);
  }

  @Override
  public JsonNode toJson(Integer compactions) {
    return JsonTrees.object().put("compactions", compactions);
  }

  @Override
  public Integer fromJson(JsonNode result) {
    return result.path("compactions").asInt();
  }

  /** Goes on after a table's failure, and throws the first at the end. */
  private int maintainBeside(PipelineContext context, CompletableFuture<?> request) {
    Optional<Checkpoint> checkpoint =
        CheckpointTable.last(context.lake(), context.settings().name());
    List<LakeTable> tables =
        ParkedTables.setAside(
                new LakeTableResolver(context.lake(), context.settings()),
                CheckpointTable.last(context.lake(), context.settings().name()))
            .pipelineTables();
    List<CompletableFuture<Integer>> started = new ArrayList<>();
    for (List<LakeTable> group : groups(tables)) {
      step = "The service has maintained %d of %d tables.".formatted(started.size(), tables.size());
      if (request.isDone()) {
        break;
      }
      group.forEach(table -> started.add(start(context, table, checkpoint, request)));
      CompletableFuture.allOf(started.toArray(CompletableFuture<?>[]::new))
          .exceptionally(failure -> null)
          .join();
    }
    try {
      return started.stream().mapToInt(CompletableFuture::join).sum();
    } catch (CompletionException e) {
      throw ParallelTasks.unchecked(requireNonNull(e.getCause()));
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // the callback only passes a cancellation on
  private CompletableFuture<Integer> start(
      PipelineContext own,
      LakeTable table,
      Optional<Checkpoint> checkpoint,
      CompletableFuture<?> request) {
    PipelineActivity activity = own.control().activity();
    String name = table.name();
    List<TableCondition> known = activity.tables().all();
    TableState.Status status =
        Stream.concat(
                known.stream().filter(it -> it.name().equals(name)).map(TableCondition::status),
                checkpoint.stream()
                    .flatMap(last -> last.tables().stream())
                    .filter(it -> it.table().equals(name))
                    .map(Checkpoint.TableEntry::status))
            .findFirst()
            .orElse(TableState.Status.DROPPED);
    if (status == TableState.Status.PARKED
        || table.state().status() == TableState.Status.PARKED
        || activity.copyProgress(name).isPresent()) {
      return CompletableFuture.completedFuture(0);
    }
    if (status == TableState.Status.DROPPED) {
      // No session writes to a table that the source or the file no longer has.
      return CompletableFuture.supplyAsync(() -> maintain(own, table), Runnable::run);
    }
    CompletableFuture<Integer> work =
        own.control().tasks().withTable(name, "It is being maintained.", this::maintain);
    request.whenComplete((result, failure) -> work.cancel(false));
    return work;
  }

  private int maintain(PipelineContext context, LakeTable table) {
    int compactions = MaintenanceScheduler.runBesideSession(context, table, effort);
    return compactions
        + TableHistories.load(context.lake(), table)
            .map(history -> MaintenanceScheduler.runBesideSession(context, history, effort))
            .orElse(0);
  }

  private static List<List<LakeTable>> groups(List<LakeTable> tables) {
    List<List<LakeTable>> groups = new ArrayList<>();
    long bytes = 0;
    for (LakeTable table : tables) {
      Snapshot current = table.table().currentSnapshot();
      long size =
          current == null
              ? 0
              : PropertyUtil.propertyAsLong(
                  current.summary(), SnapshotSummary.TOTAL_FILE_SIZE_PROP, 0);
      bytes += size;
      if (groups.isEmpty()
          || bytes > MAX_BYTES_AT_ONCE
          || groups.get(groups.size() - 1).size() == MAX_TABLES_AT_ONCE) {
        groups.add(new ArrayList<>());
        bytes = size;
      }
      groups.get(groups.size() - 1).add(table);
    }
    return groups;
  }
}
