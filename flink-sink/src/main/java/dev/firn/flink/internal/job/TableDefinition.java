package dev.firn.flink.internal.job;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.hiding.HiddenColumns;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.RequiredDigits;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TablePlan;
import dev.firn.engine.plan.TableState;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.events.EventSettings;
import dev.firn.events.history.FlinkTableHistory;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.schema.DeadLetterTable;
import dev.firn.events.schema.EventTable;
import dev.firn.events.schema.InferredSchema;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.flink.internal.state.FencingToken;
import dev.firn.source.ability.SupportsRedaction;
import dev.firn.source.config.DeadLetterNaming;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.distributed.BucketWriter;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.CommitInfo.Kind;
import dev.firn.writer.spec.TableRedefinedException;
import dev.firn.writer.spec.TableSpec;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;
import org.apache.iceberg.Table;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A table's columns and state, as the lake has them.
 *
 * <p>Any subtask may extend a definition, with a commit that has no rows and leaves the position
 * alone. That is a compare-and-set, so fields get their ids in one place, and a subtask that loses
 * infers its events' columns again on top of the winner's columns. Columns are only added or
 * widened, so rows that were made under an earlier definition stay right.
 *
 * @param mapping null if the table is parked
 */
public record TableDefinition(LakeTable target, TableState state, @Nullable TableMapping mapping) {
  private static final Logger LOG = LoggerFactory.getLogger(TableDefinition.class);

  /**
   * What a definition must allow for.
   *
   * @param sampler passes the events that have to fit to the inferrer
   * @param rescued the ids of fields that are about to have rescued values
   * @param takesToken whether this job is to be the table's writer
   * @param parkReason why the table is to be parked, if it is
   * @param digits of the numbers in the events that have to fit, by column
   */
  public record Requirements(
      BiConsumer<SchemaInferrer, FlinkTableHistory> sampler,
      Set<Integer> rescued,
      boolean takesToken,
      Optional<String> parkReason,
      Map<String, RequiredDigits> digits) {
    public static final Requirements NONE = rescuing(Set.of());
    public static final Requirements FENCING_TOKEN =
        new Requirements(NONE.sampler, Set.of(), true, Optional.empty(), Map.of());

    public static Requirements fitting(
        BiConsumer<SchemaInferrer, FlinkTableHistory> sampler, Map<String, RequiredDigits> digits) {
      return new Requirements(sampler, Set.of(), false, Optional.empty(), digits);
    }

    public static Requirements rescuing(Set<Integer> fieldIds) {
      return new Requirements(
          (inferrer, history) -> {}, fieldIds, false, Optional.empty(), Map.of());
    }

    public static Requirements parking(String because) {
      return new Requirements(NONE.sampler, Set.of(), false, Optional.of(because), Map.of());
    }
  }

  /**
   * Loads a table, and first creates or extends it if need be. Empty if it does not exist and the
   * events have no columns to create it with.
   */
  public static Optional<TableDefinition> load(
      SubtaskContext context, TableName name, Requirements needs) {
    return context.getRetryingOnConflict(() -> attempt(context, name, needs));
  }

  /** The same for a table that exists. */
  public static TableDefinition require(
      SubtaskContext context, TableName name, Requirements needs) {
    return load(context, name, needs).orElseThrow();
  }

  public Table table() {
    return target.table();
  }

  /** The offsets that the table has committed. */
  public TopicOffsets offsets(SubtaskContext context) {
    return context.plan().offsetsOf(committed(table(), context).orElseThrow().position());
  }

  /** The history that a table has stored, or that of one which is yet to be made. */
  public static FlinkTableHistory history(SubtaskContext context, Optional<LakeTable> target) {
    CommittedPosition committed =
        target.flatMap(table -> committed(table.table(), context)).orElse(null);
    if (committed == null) {
      return new FlinkTableHistory(
          JsonTrees.object(), context.plan().jobStart().position(), TopicOffsets.parse(""));
    }
    TableFingerprint fingerprint = TableState.fromJson(committed.state()).fingerprint();
    return new FlinkTableHistory(
        fingerprint.isEmpty() ? JsonTrees.object() : EventTable.historyOf(fingerprint),
        committed.position(),
        context.plan().offsetsOf(committed.position()));
  }

  private static Optional<CommittedPosition> committed(Table table, SubtaskContext context) {
    return CommittedPosition.read(table.properties(), context.pipeline());
  }

  private static Optional<TableDefinition> attempt(
      SubtaskContext context, TableName name, Requirements needs) {
    PipelineSettings settings = context.settings();
    TableRule rule = settings.ruleFor(name).orElse(null);
    if (rule == null) {
      throw new FirnException.BadSettings(
          "The job was restored with changes to %s, which no rule under tables matches any more. Put the rule back until it has started."
              .formatted(name));
    }
    LakeTableResolver tables = context.tables();
    Optional<LakeTable> found = tables.find(name, rule);
    TableState stored = found.map(LakeTable::state).orElse(null);
    if (stored != null && stored.status() == Status.PARKED) {
      return Optional.of(new TableDefinition(found.orElseThrow(), stored, null));
    }
    EventTable table = inferTable(context, name, rule, found, needs);
    if (table.schema().equals(InferredSchema.EMPTY)) {
      return Optional.empty();
    }
    if (table.key().isEmpty() && !rule.writeMode().append() && rule.writeMode().copyOnWrite()) {
      throw new FirnException.BadSettings(
          "%s: on Flink, write: copy-on-write needs a key, and %s has none."
              .formatted(rule.origin(), name));
    }
    if (found.isEmpty()) {
      // The table may have been dropped while the job ran. Creating it again would lose its earlier
      // events.
      if (context.hasOffsets()
          && !context.plan().jobStart().unwritten().contains(name)
          && JobCheckpoints.lastNote(context).seenTables().contains(name)
          && tables.find(name, rule).isEmpty()) {
        throw JobStart.replayNeededError(name);
      }
      table.warnIfKeyless();
    }
    HiddenColumns hidden =
        HiddenColumns.decide(settings, List.of(table), Optional.of(tables), Optional.of(List.of()));
    hidden.requireSameMaskKey(lakeName -> false);
    LakeTable target =
        found.orElseGet(() -> InPlacePlanner.create(tables, table, hidden.rule(name)));
    tables.join(target);
    hidden.store(List.of(target));
    TableRule hiding = hidden.rule(name);
    Optional<String> obstacle =
        needs.parkReason.or(
            () -> JobNumberColumns.prepare(context, target, table, hiding, needs.digits));
    TablePlan plan =
        obstacle.isPresent()
            ? InPlacePlanner.park(settings, target, obstacle.get())
            : InPlacePlanner.plan(
                settings,
                SupportsRedaction.redact(table, column -> hiding.column(column.name()).hides()),
                hiding,
                target);
    if (plan instanceof TablePlan.Follow follow) {
      TableDefinition defined =
          new TableDefinition(target, follow.mapping().state(), follow.mapping());
      defined.store(context, follow.mapping().spec(), needs);
      return Optional.of(defined);
    }
    TablePlan.Idle rest = (TablePlan.Idle) plan;
    if (!context.hasOffsets()) {
      // Nothing could give a parked table the changes that it would miss.
      throw new FirnException.NeedsDecision(
          target.name() + " cannot take the job's changes. " + rest.state().reason());
    }
    TableDefinition parked = new TableDefinition(target, rest.state(), null);
    parked.store(context, rest.spec(), Requirements.NONE);
    LOG.warn("{} is parked. {}", target.name(), rest.state().reason());
    return Optional.of(parked);
  }

  /** The table as the lake knows it, extended for the events that have to fit. */
  private static EventTable inferTable(
      SubtaskContext context,
      TableName name,
      TableRule rule,
      Optional<LakeTable> found,
      Requirements needs) {
    PipelineSettings settings = context.settings();
    InferredSchema known =
        found
            .map(target -> target.state().fingerprint())
            .filter(fingerprint -> !fingerprint.isEmpty())
            .map(fingerprint -> InferredSchema.fromJson(fingerprint.text()))
            .orElse(InferredSchema.EMPTY);
    boolean deadLetters = name.equals(DeadLetterNaming.name(settings.name()));
    SchemaInferrer inferrer =
        new SchemaInferrer(
            name,
            deadLetters ? DeadLetterTable.SCHEMA : known,
            rule,
            false,
            EventSettings.rescuesConflicts(settings));
    FlinkTableHistory history = history(context, found);
    needs.sampler.accept(inferrer, history);
    return new EventTable(
        name, inferrer.schema(), rule, history.toJson(), EventSettings.fillsNull(settings));
  }

  /** Commits whatever the table lacks of this definition. */
  private void store(SubtaskContext context, TableSpec spec, Requirements needs) {
    String pipeline = context.pipeline();
    Optional<FencingToken> before = FencingToken.of(table().properties(), pipeline);
    Optional<FencingToken> token = before;
    String job = context.plan().jobId();
    if (needs.takesToken && (before.isEmpty() || !before.get().jobId().equals(job))) {
      long sequence = BucketWriter.nextSequence(table());
      token = Optional.of(new FencingToken(job, UUID.randomUUID().toString(), sequence));
    }
    Set<Integer> rescued =
        needs.rescued.stream()
            .filter(id -> spec.schema().findField(id) != null)
            .collect(Collectors.toSet());
    if (token.equals(before)
        && state.equals(target.state())
        && spec.isStoredIn(table())
        && MergeWriter.rescuedFields(table()).containsAll(rescued)) {
      return;
    }
    try (MergeWriter writer =
        MergeWriter.open(table(), spec, context.settings().writerSettings(), context.allocator())) {
      writer.expectRescued(rescued);
      writer.commit(
          new CommitInfo(
              writer.position().isEmpty() ? Kind.COPY : Kind.CHANGES,
              writer.position().orElseGet(() -> JobCheckpoints.position(context)),
              token.map(held -> held.addTo(state.toJson())).orElse(state.toJson())));
      // Whoever reads the table next must see this definition, and no later one.
      table().refresh();
      Optional<Long> latest = committed(table(), context).map(CommittedPosition::snapshotId);
      if (!latest.equals(Optional.of(writer.snapshotId().orElseThrow()))) {
        throw new TableRedefinedException(target.name());
      }
    }
  }
}
