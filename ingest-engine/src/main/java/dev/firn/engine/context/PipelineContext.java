package dev.firn.engine.context;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.HistoryEntries;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.hiding.HiddenColumns;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.NumberOverflowDetector;
import dev.firn.source.Source;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.ability.SupportsRedaction;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.TableSpec;
import java.nio.Buffer;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.util.MemoryUtil;
import org.apache.iceberg.Table;

/**
 * The settings, the open lake and source, and the memory that one session works with.
 *
 * @param source only the session's own thread may use it
 * @param sources opens another connection, which the caller closes
 * @param cancelled whether the job that has this context is to end
 * @param overtakenCheck throws if another instance has written a checkpoint
 */
public record PipelineContext(
    PipelineSettings settings,
    Lake lake,
    Source source,
    Supplier<Source> sources,
    BufferAllocator allocator,
    PipelineControl control,
    Map<TableName, TableRule> decidedRules,
    BooleanSupplier cancelled,
    Runnable overtakenCheck,
    HistoryEntries histories) {
  /** The limit on Arrow's memory, which is outside the heap. */
  public static final long MAX_OFF_HEAP_BYTES = 1L << 30;

  public PipelineContext(
      PipelineSettings settings,
      Lake lake,
      Source source,
      Supplier<Source> sources,
      BufferAllocator allocator,
      PipelineControl control) {
    this(
        settings,
        lake,
        source,
        sources,
        allocator,
        control,
        new ConcurrentHashMap<>(),
        () -> false,
        () -> {},
        new HistoryEntries());
  }

  /** This context for a job, which has one more reason to end. */
  public PipelineContext cancelledWhen(BooleanSupplier condition) {
    return new PipelineContext(
        settings,
        lake,
        source,
        sources,
        allocator,
        control,
        decidedRules,
        () -> cancelled.getAsBoolean() || condition.getAsBoolean(),
        overtakenCheck,
        histories);
  }

  /** This context for a session, which writes the checkpoints. */
  public PipelineContext writingTo(CheckpointTable checkpoints) {
    return new PipelineContext(
        settings,
        lake,
        source,
        sources,
        allocator,
        control,
        decidedRules,
        cancelled,
        checkpoints::requireNotOvertaken,
        checkpoints.histories());
  }

  /**
   * Fails if another instance has taken the pipeline over. Call it, on any thread, before a plan is
   * carried out and before tables commit or stage. It costs one request to the catalog.
   */
  public void requireNotOvertaken() {
    if (control.isOvertaken()) {
      throw new FirnException.OutsideFailure(
          "Another instance has taken the pipeline %s over. This one stopped without committing."
              .formatted(settings.name()));
    }
    overtakenCheck.run();
  }

  /** Whether work in the background is to end. */
  public boolean isCancelled() {
    return control.isSessionEnding() || cancelled.getAsBoolean();
  }

  public static void requireArrowAccess() {
    // Arrow would fail later, in a static initializer, with a slot already made in the source.
    Module arrow = MemoryUtil.class.getModule();
    if (!Buffer.class.getModule().isOpen("java.nio", arrow)) {
      throw new FirnException.BadSettings(
          "Firn keeps rows in Arrow, which needs access to java.nio. Nothing was changed. Start Java with --add-opens=java.base/java.nio=%s."
              .formatted(arrow.isNamed() ? arrow.getName() : "ALL-UNNAMED"));
    }
  }

  public MergeWriter openWriter(Table table, TableSpec spec) {
    return MergeWriter.open(table, spec, settings.writerSettings(), allocator);
  }

  /** Opens the writer for a source table. The table is parked if the lake cannot take the spec. */
  public MergeWriter openWriter(LakeTable target, TableSpec spec) {
    return ParkTableException.guard(target.source(), () -> openWriter(target.table(), spec));
  }

  /** Calls {@link SourceSnapshot#read}, no faster than {@code copy.max-rate} allows. */
  public void read(
      SourceSnapshot snapshot,
      Projection projection,
      RowCondition condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {
    ReadThrottle throttle = control.readThrottle();
    snapshot.read(
        projection,
        condition,
        () -> throttle.limit(first.get()),
        batch -> {
          throttle.pause(batch::sourceBytes, () -> isPauseCutShort(snapshot));
          return throttle.limit(receiver.apply(batch));
        });
  }

  private boolean isPauseCutShort(SourceSnapshot snapshot) {
    // For a read on the session's own thread, or a snapshot that cannot tell of its end.
    if (control.isGracePeriodOver() || cancelled.getAsBoolean()) {
      throw new CancellationException();
    }
    control.activity().health().progressed();
    return snapshot.isReadCancelled();
  }

  /**
   * Stores the digits that a table's columns lack, so that the next plan widens them. As types only
   * grow, new digits count as progress however often they turn up.
   */
  public CycleResult storeDigits(NumberOverflowDetector numbers, LakeTable target) {
    String reason = target.source() + " has numbers that its columns cannot hold";
    boolean raised = numbers.storeDigits(() -> lake.catalog().loadTable(target.id()));
    return raised ? new CycleResult.Replan(reason) : new CycleResult.Retry(reason);
  }

  /** The source tables that the pipeline file asks for, as they are now. */
  public Map<TableName, SourceTable> describeTables() {
    return withoutHiddenValues(describeSource());
  }

  /** The same, with fingerprints that must not be stored. */
  public List<SourceTable> describeSource() {
    return source.describeTables(name -> settings.ruleFor(name).isPresent());
  }

  /** Describes the source, and decides its columns. From then on {@link #rule} follows that. */
  public HiddenColumns decideColumns(LakeTableResolver lakeTables, Optional<Checkpoint> last) {
    return decideColumns(describeSource(), lakeTables, last);
  }

  public HiddenColumns decideColumns(
      List<SourceTable> tables, LakeTableResolver lakeTables, Optional<Checkpoint> last) {
    return decideColumns(tables, lakeTables, last, HiddenColumns.REFUSE_SHADOWED);
  }

  /** Takes what to do about a table for which a hiding rule is shadowed. */
  public HiddenColumns decideColumns(
      List<SourceTable> tables,
      LakeTableResolver lakeTables,
      Optional<Checkpoint> last,
      BiConsumer<TableName, FirnException> onShadowed) {
    HiddenColumns hidden =
        HiddenColumns.decide(
            settings,
            tables,
            Optional.of(lakeTables),
            last.map(Checkpoint::tableNames),
            onShadowed);
    hidden.tables().forEach(table -> decidedRules.put(table.name(), hidden.rule(table.name())));
    return hidden;
  }

  /** The tables by name, with fingerprints that tell nothing of hidden or held columns' values. */
  public Map<TableName, SourceTable> withoutHiddenValues(List<SourceTable> described) {
    Map<TableName, SourceTable> tables = new LinkedHashMap<>();
    for (SourceTable table : described) {
      TableRule rule = rule(table.name());
      tables.put(
          table.name(),
          SupportsRedaction.redact(table, column -> rule.column(column.name()).hides()));
    }
    return tables;
  }

  /** The rule to carry out for a table that the pipeline file asks for. */
  public TableRule rule(TableName table) {
    TableRule decided = decidedRules.get(table);
    return decided != null ? decided : settings.ruleFor(table).orElseThrow();
  }
}
