package dev.firn.engine.runtime;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineActivity.CopyProgress;
import dev.firn.engine.context.PipelineWaits;
import dev.firn.engine.context.TableConditions.TableCondition;
import dev.firn.engine.context.TableTasks;
import dev.firn.engine.plan.TableState;
import dev.firn.engine.service.Operation;
import dev.firn.engine.service.Reply;
import dev.firn.engine.service.Request;
import dev.firn.engine.service.SettingsDigest;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.JsonTrees;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;

/**
 * {@code firn recopy}.
 *
 * @param tables their names in the lake
 */
record RecopyOperation(IngestEngine engine, boolean all, Set<String> tables)
    implements Operation<SessionOutcome> {
  static final String KIND = "recopy";

  static RecopyOperation of(IngestEngine engine, JsonNode arguments) {
    return new RecopyOperation(
        engine,
        arguments.path("all").asBoolean(),
        Set.copyOf(JsonTrees.list(arguments.path("tables"), JsonNode::asText)));
  }

  /** A service with other rules might store a column that the command's file hides. */
  @Override
  public Request toRequest(PipelineSettings settings) {
    ObjectNode arguments = JsonTrees.object().put("all", all);
    new TreeSet<>(tables).forEach(arguments.putArray("tables")::add);
    return new Request(
        KIND,
        arguments,
        SettingsDigest.of(
            List.of(
                settings.lake().namespacePrefix(),
                settings.tables().stream().map(TableRule::withoutOrigin).toList())));
  }

  @Override
  public boolean needsSession() {
    return true;
  }

  @Override
  public SessionOutcome runAlone(PipelineSettings settings) {
    return engine.runCommand(settings, SessionGoal.recopy(all, tables));
  }

  @Override
  @SuppressWarnings("FutureReturnValueIgnored") // the callbacks only link the futures
  public CompletableFuture<SessionOutcome> runBeside(PipelineSettings settings) {
    PipelineActivity activity = engine.control().activity();
    TableTasks tasks = engine.control().tasks();
    long rowsBefore = activity.rowsRead();
    long changesBefore = activity.commits().changes();
    List<CompletableFuture<?>> copies =
        all
            ? List.of(tasks.recopyAll())
            : tables.stream().<CompletableFuture<?>>map(tasks::recopy).toList();
    CompletableFuture<SessionOutcome> result =
        CompletableFuture.allOf(copies.toArray(CompletableFuture<?>[]::new))
            .thenApply(
                unused ->
                    new SessionOutcome(
                        true,
                        false,
                        Optional.empty(),
                        activity.rowsRead() - rowsBefore,
                        activity.commits().changes() - changesBefore,
                        parkedTables(activity)));
    for (CompletableFuture<?> copy : copies) {
      // As alone, one wrong name means that nothing is copied.
      copy.exceptionally(
          failure -> {
            result.completeExceptionally(failure);
            return null;
          });
      result.whenComplete((outcome, failure) -> copy.cancel(false));
    }
    return result;
  }

  private static Map<String, String> parkedTables(PipelineActivity activity) {
    Map<String, String> parked = new TreeMap<>();
    for (TableCondition table : activity.tables().all()) {
      if (table.status() == TableState.Status.PARKED) {
        parked.put(table.name(), table.reason());
      }
    }
    return parked;
  }

  @Override
  public Reply.Running progress() {
    PipelineActivity activity = engine.control().activity();
    List<TableCondition> asked =
        activity.tables().all().stream()
            .filter(table -> all || tables.contains(table.name()))
            .toList();
    List<CopyProgress> copies =
        all
            ? activity.copyProgress().stream().toList()
            : tables.stream().flatMap(table -> activity.copyProgress(table).stream()).toList();
    String step =
        activity.waits().all().stream()
            .filter(
                wait ->
                    wait.table().isEmpty()
                        || asked.stream().anyMatch(it -> it.source().equals(wait.table().get())))
            .map(PipelineWaits.Wait::reason)
            .findFirst()
            .orElse("The service is copying.");
    return new Reply.Running(
        step,
        copies.stream().mapToLong(CopyProgress::rows).sum(),
        copies.stream().mapToLong(CopyProgress::totalRows).sum());
  }

  @Override
  public JsonNode toJson(SessionOutcome outcome) {
    ObjectNode json =
        JsonTrees.object()
            .put("rows-copied", outcome.rowsCopied())
            .put("changes", outcome.changes());
    outcome.parked().forEach(json.putObject("parked")::put);
    return json;
  }

  @Override
  public SessionOutcome fromJson(JsonNode result) {
    Map<String, String> parked = new TreeMap<>();
    result.path("parked").forEachEntry((table, reason) -> parked.put(table, reason.asText()));
    String pipeline = engine.control().settings().name();
    return new SessionOutcome(
        true,
        false,
        engine.withLake(lake -> CheckpointTable.last(lake, pipeline)),
        result.path("rows-copied").asLong(),
        result.path("changes").asLong(),
        parked);
  }
}
