package dev.firn.engine.hiding;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.concurrent.ReadAhead;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TablePlanner;
import dev.firn.source.CheckFinding;
import dev.firn.source.ability.SupportsLineage;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.Mask;
import dev.firn.source.table.PendingTable;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableLineage;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Which columns of a pipeline's tables stay out of the lake, as of one description of the source.
 *
 * <p>The pipeline file goes by names, and a source changes its names. So each decision is stored
 * with the identity of its table and column, and follows them. A column that a rule has excluded or
 * masked is <i>hidden</i>. One that may have a hidden column's values is <i>held</i>, which leaves
 * it out too. Either stays so until the file names it with another treatment. Neither a change to
 * the source, nor a new copy, nor a line that is taken out of the file reveals it.
 *
 * <p>The outcome is a {@link #rule} for each table, in which the rest of the engine sees no
 * difference between these columns and those that the file itself excludes or masks.
 */
public final class HiddenColumns {
  private static final Logger LOG = LoggerFactory.getLogger(HiddenColumns.class);
  private static final String SUBJECT = "columns";

  /** Ends the command at a table for which a hiding rule is shadowed. */
  public static final BiConsumer<TableName, FirnException> REFUSE_SHADOWED =
      (table, mistake) -> {
        throw mistake;
      };

  private final PipelineSettings settings;
  private final List<SourceTable> tables;
  private final StoredTableIndex stored;
  private final Map<TableName, TableDecisions> decisions = new LinkedHashMap<>();
  private final Map<TableName, TableRule> rules = new LinkedHashMap<>();
  private final SuspectColumnNames suspectNames;

  private HiddenColumns(
      PipelineSettings settings,
      List<SourceTable> tables,
      StoredTableIndex stored,
      boolean firstSync,
      BiConsumer<TableName, FirnException> onShadowed) {
    this.settings = settings;
    this.tables = tables;
    this.stored = stored;
    Map<TableName, ColumnDecider> deciders = new LinkedHashMap<>();
    for (SourceTable table : ancestorsFirst()) {
      ColumnDecider decider =
          new ColumnDecider(
              settings, table, stored.predecessors(table), ancestors(table), firstSync);
      deciders.put(table.name(), decider);
      decisions.put(table.name(), decider.decisions());
    }
    this.suspectNames =
        new SuspectColumnNames(
            settings.tables(),
            Stream.concat(
                    decisions.values().stream(),
                    stored.all().stream()
                        .filter(table -> !decisions.containsKey(table.target().source()))
                        .flatMap(table -> table.decisions().stream()))
                .toList(),
            tables.stream().filter(PendingTable.class::isInstance).map(SourceTable::name).toList());
    Map<TableName, FirnException> shadowed = new LinkedHashMap<>();
    deciders.forEach(
        (name, decider) -> {
          decider.holdSuspects(suspectNames);
          decider.findShadowedRule(shadowed).ifPresent(mistake -> shadowed.put(name, mistake));
          decisions.put(name, decider.decisions());
          rules.put(name, decider.rule());
        });
    shadowed.forEach(onShadowed);
  }

  /**
   * Decides, and changes nothing.
   *
   * @param checkpointed the lake's names of the tables in the last checkpoint; empty before the
   *     first sync
   * @throws FirnException.BadSettings if a hiding rule is shadowed, or a mask's key is missing
   */
  public static HiddenColumns decide(
      PipelineSettings settings,
      List<SourceTable> tables,
      Optional<LakeTableResolver> lake,
      Optional<List<String>> checkpointed) {
    return decide(settings, tables, lake, checkpointed, REFUSE_SHADOWED);
  }

  /**
   * The same, going on after a shadowed rule.
   *
   * @param onShadowed takes each table that it concerns, which must then be neither read nor {@link
   *     #store}d. It may throw
   */
  public static HiddenColumns decide(
      PipelineSettings settings,
      List<SourceTable> tables,
      Optional<LakeTableResolver> lake,
      Optional<List<String>> checkpointed,
      BiConsumer<TableName, FirnException> onShadowed) {
    StoredTableIndex stored =
        lake.map(open -> StoredTableIndex.load(settings, tables, open, checkpointed))
            .orElse(StoredTableIndex.NONE);
    return new HiddenColumns(settings, tables, stored, checkpointed.isEmpty(), onShadowed);
  }

  /** The rule to carry out for a table that the pipeline file asks for. */
  public TableRule rule(TableName table) {
    TableRule rule = rules.get(table);
    return rule != null ? rule : settings.ruleFor(table).orElseThrow();
  }

  /** The tables that this was decided for. */
  public List<SourceTable> tables() {
    return tables;
  }

  /**
   * Refuses a {@code mask-key} other than the one that the lake's rows were masked with.
   *
   * @param recopied whether a person has asked for a new copy of the lake's table of that name
   */
  public void requireSameMaskKey(Predicate<String> recopied) {
    Optional<String> key = settings.keyedMask().map(Mask::describe);
    List<String> stale = new ArrayList<>();
    for (SourceTable table : tables) {
      StoredTable own = stored.of(table.name()).orElse(null);
      if (own != null
          && key.isPresent()
          && !recopied.test(own.target().name())
          && own.state().columns().stream()
              .anyMatch(
                  old -> Mask.isKeyed(old.treatment()) && !old.treatment().equals(key.get()))) {
        stale.add(own.target().name());
      }
    }
    if (!stale.isEmpty()) {
      throw new FirnException.BadSettings(
          ("mask-key is not the key that the lake's rows were masked with, so equal values would no"
                  + " longer have equal masks. Nothing was written. Put the old key back; or, to"
                  + " mask every row with the new one: firn recopy %s")
              .formatted(String.join(" ", stale)));
    }
  }

  /** Whether a first copy has begun, and may have written values that are now to be hidden. */
  public boolean outdatesFirstCopy(TableName table) {
    StoredTable own = stored.of(table).orElse(null);
    TableDecisions now = decisions.get(table);
    if (own == null || now == null || own.state().hasContent()) {
      return false;
    }
    for (ColumnDecision column : now.columns()) {
      Optional<ColumnTreatment> before =
          own.decisions().flatMap(old -> old.named(column.name())).map(ColumnDecision::treatment);
      if (column.withholds() && !before.equals(Optional.of(column.treatment()))) {
        return true;
      }
    }
    return false;
  }

  /**
   * Stores the decisions that have changed. Call it before any row is read under them. Tables that
   * have none yet go first, as the decisions that they inherit from are about to be replaced.
   */
  public void store(Collection<LakeTable> targets) {
    store(
        targets,
        (target, failure) -> {
          throw failure;
        });
  }

  /**
   * The same, going on after a failure to replace a table's decisions.
   *
   * @param onFailure takes each table whose decisions could not be stored, and may throw
   */
  public void store(
      Collection<LakeTable> targets, BiConsumer<LakeTable, RuntimeException> onFailure) {
    List<LakeTable> first = new ArrayList<>();
    List<LakeTable> later = new ArrayList<>();
    for (LakeTable target : targets) {
      TableDecisions now = decisions.get(target.source());
      if (now != null && TableDecisions.read(target.table(), settings.name()).isPresent()) {
        later.add(target);
      } else if (now != null && needsStoring(now)) {
        first.add(target);
      }
    }
    // Without its own decisions, a table would lose what it inherits once those are replaced.
    Overlap.forEach(first, this::store);
    try (ReadAhead<Optional<RuntimeException>> failures =
        Overlap.readAhead(later, target -> 0, this::tryToStore)) {
      later.forEach(target -> failures.next().ifPresent(e -> onFailure.accept(target, e)));
    }
  }

  /** The held columns, and the stored ones that are named like a hidden one. */
  public List<CheckFinding> findings() {
    List<CheckFinding> findings = new ArrayList<>();
    decisions.forEach(
        (table, decided) -> {
          decided
              .held()
              .forEach(held -> findings.add(CheckFinding.warning(SUBJECT, held.explain(table))));
          for (ColumnDecision column : decided.columns()) {
            TableRule ofFile = settings.ruleFor(table).orElseThrow();
            if (column.isHidden() && !ofFile.column(column.name()).hides()) {
              findings.add(
                  CheckFinding.ok(
                      SUBJECT,
                      "The column %s of %s stays hidden, although its table's rule does not hide it."
                          .formatted(column.name(), table)));
            } else if (!column.withholds()
                && !ofFile.columns().containsKey(column.name())
                && suspectNames.isLikeHidden(column.name())) {
              findings.add(
                  CheckFinding.warning(
                      SUBJECT,
                      "The column %s of %s is stored as it is, and is named like a hidden one. Name it under columns in a rule for that table: with {} if that is right, or else with a mask or exclude."
                          .formatted(column.name(), table)));
            }
          }
        });
    return findings;
  }

  /** Whether a later session could decide differently if these decisions were not stored. */
  private boolean needsStoring(TableDecisions table) {
    return table.withholds()
        || table.columns().stream().anyMatch(column -> suspectNames.isLikeHidden(column.name()));
  }

  private Optional<RuntimeException> tryToStore(LakeTable target) {
    try {
      store(target);
      return Optional.empty();
    } catch (RuntimeException e) {
      return Optional.of(e);
    }
  }

  private void store(LakeTable target) {
    TableDecisions now = requireNonNull(decisions.get(target.source()));
    Optional<TableDecisions> before = TableDecisions.read(target.table(), settings.name());
    if (before.equals(Optional.of(now))) {
      return;
    }
    target
        .table()
        .updateProperties()
        .set(TableDecisions.property(settings.name()), now.toJson())
        .commit();
    List<HeldColumn> known = before.map(TableDecisions::held).orElse(List.of());
    for (HeldColumn held : now.held()) {
      if (!known.contains(held)) {
        LOG.warn(held.explain(target.source()));
      }
    }
  }

  /**
   * The tables to decide, each after those it inherits from. Empty if nothing is hidden, so that
   * such a pipeline pays nothing.
   */
  private List<SourceTable> ancestorsFirst() {
    if (!settings.hidesColumns() && stored.all().isEmpty()) {
      return List.of();
    }
    return tables.stream()
        .filter(table -> !TablePlanner.isUndescribed(table))
        .filter(
            table -> settings.source().ruleOfAddedTable(settings.name(), table.name()).isEmpty())
        .sorted(
            Comparator.comparingInt(table -> SupportsLineage.lineageOf(table).ancestors().size()))
        .toList();
  }

  private List<TableDecisions> ancestors(SourceTable table) {
    List<TableDecisions> found = new ArrayList<>();
    for (TableLineage.Ancestor ancestor : SupportsLineage.lineageOf(table).ancestors()) {
      TableDecisions decided = decisions.get(ancestor.name());
      found.addAll(decided != null ? List.of(decided) : stored.withIdentity(ancestor.identity()));
    }
    return found;
  }
}
