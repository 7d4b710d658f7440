package dev.firn.flink.internal;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Bookmark;
import dev.firn.engine.internal.events.DeadLetters;
import dev.firn.engine.internal.events.EventSettings;
import dev.firn.engine.internal.events.JobHistory;
import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.events.shape.Shape;
import dev.firn.engine.internal.hiding.HiddenColumns;
import dev.firn.engine.internal.plan.Digits;
import dev.firn.engine.internal.plan.InPlace;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.LakeTables;
import dev.firn.engine.internal.plan.TableDesign;
import dev.firn.engine.internal.plan.TablePlan;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.run.JobCheckpoints;
import dev.firn.engine.internal.run.JobStart;
import dev.firn.engine.internal.run.Resources;
import dev.firn.engine.internal.settings.DeadLetterTable;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Json;
import dev.firn.engine.internal.source.SupportsRedaction;
import dev.firn.engine.internal.source.TableFingerprint;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.Commit;
import dev.firn.writer.internal.MergeWriter;
import dev.firn.writer.internal.ShareWriter;
import dev.firn.writer.internal.TableRedefinedException;
import dev.firn.writer.internal.TableShape;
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
 * A table as the lake defines it.
 *
 * <p>Any subtask may grow a definition, with a commit that has no rows and leaves the position
 * alone. That is a compare-and-set, so fields get their ids in one place, and a subtask that loses
 * learns its events again on top of the winner's columns. Columns are only added or widened, so
 * rows that were made under an earlier definition stay right.
 *
 * @param design null if the table is parked
 */
record Definition(LakeTable target, TableState state, @Nullable TableDesign design) {
  private static final Logger LOG = LoggerFactory.getLogger(Definition.class);

  /**
   * What a definition must allow for.
   *
   * @param teacher shows the events that have to fit
   * @param rescued the ids of fields that are about to have rescued values
   * @param claim whether this job is to be the table's writer
   * @param obstacle why the table is to be parked, if it is
   * @param digits of the numbers in the events that have to fit, by column
   */
  record Needs(
      BiConsumer<Learner, JobHistory> teacher,
      Set<Integer> rescued,
      boolean claim,
      Optional<String> obstacle,
      Map<String, Digits> digits) {
    static final Needs NONE = rescuing(Set.of());
    static final Needs CLAIM = new Needs(NONE.teacher, Set.of(), true, Optional.empty(), Map.of());

    static Needs teaching(BiConsumer<Learner, JobHistory> teacher, Map<String, Digits> digits) {
      return new Needs(teacher, Set.of(), false, Optional.empty(), digits);
    }

    static Needs rescuing(Set<Integer> fieldIds) {
      return new Needs((learner, history) -> {}, fieldIds, false, Optional.empty(), Map.of());
    }

    static Needs parking(String because) {
      return new Needs(NONE.teacher, Set.of(), false, Optional.of(because), Map.of());
    }
  }

  /**
   * Loads a table, and first makes or grows it if need be. Empty if it is not there and no event
   * has taught anything.
   */
  static Optional<Definition> load(Workplace place, TableName name, Needs needs) {
    return place.racing(() -> attempt(place, name, needs));
  }

  Table table() {
    return target.table();
  }

  Optional<Bookmark> bookmark(String pipeline) {
    return Bookmark.read(table().properties(), pipeline);
  }

  /** The history that a table has stored, or that of one which is yet to be made. */
  static JobHistory history(Workplace place, Optional<LakeTable> target) {
    Bookmark bookmark =
        target
            .flatMap(table -> Bookmark.read(table.table().properties(), place.settings().name()))
            .orElse(null);
    if (bookmark == null) {
      return new JobHistory(Json.object(), place.plan().from().position(), Offsets.parse(""));
    }
    TableFingerprint fingerprint = TableState.fromJson(bookmark.state()).fingerprint();
    return new JobHistory(
        fingerprint.isEmpty() ? Json.object() : EventTable.historyOf(fingerprint),
        bookmark.position(),
        place.plan().offsetsOf(bookmark.position()));
  }

  private static Optional<Definition> attempt(Workplace place, TableName name, Needs needs) {
    PipelineSettings settings = place.settings();
    TableRule rule =
        settings
            .ruleFor(name)
            .orElseThrow(
                () ->
                    new FirnException.BadSettings(
                        "The job was restored with changes to "
                            + name
                            + ", which no rule under tables matches any more. Put the rule back"
                            + " until it has started."));
    LakeTables tables = new LakeTables(place.lake(), settings);
    Optional<LakeTable> found = tables.find(name, rule);
    Optional<TableState> stored =
        found.map(target -> TableState.of(target.table(), settings.name()));
    if (stored.filter(state -> state.status() == TableState.Status.PARKED).isPresent()) {
      return Optional.of(new Definition(found.orElseThrow(), stored.get(), null));
    }
    EventTable table = learn(place, name, rule, found, needs);
    if (table.shape().equals(Shape.EMPTY)) {
      return Optional.empty();
    }
    if (table.key().isEmpty() && !rule.form().append() && rule.form().copyOnWrite()) {
      throw new FirnException.BadSettings(
          "%s: on Flink, write: copy-on-write needs a key, and %s has none."
              .formatted(rule.origin(), name));
    }
    if (found.isEmpty()) {
      // As when it was dropped while the job ran.
      if (place.hasOffsets()
          && !place.plan().from().unwritten().contains(name)
          && JobCheckpoints.met(settings, place.lake()).contains(name)
          && tables.find(name, rule).isEmpty()) {
        throw JobStart.behind(name);
      }
      table.warnIfKeyless();
    }
    HiddenColumns hidden =
        HiddenColumns.decide(settings, List.of(table), Optional.of(tables), Optional.of(List.of()));
    hidden.requireSameKey(lakeName -> false);
    LakeTable target = found.orElseGet(() -> InPlace.create(tables, table, hidden.rule(name)));
    hidden.store(List.of(target));
    Optional<String> obstacle =
        needs.obstacle.or(
            () -> JobNumbers.prepare(place, target, table, hidden.rule(name), needs.digits));
    TablePlan plan =
        obstacle.isPresent()
            ? InPlace.park(settings, target, "It cannot be followed, because " + obstacle.get())
            : InPlace.plan(
                settings,
                SupportsRedaction.redact(
                    table, column -> hidden.rule(name).column(column.name()).hides()),
                hidden.rule(name),
                target);
    if (plan instanceof TablePlan.Follow follow) {
      Definition defined = new Definition(target, follow.design().state(), follow.design());
      defined.store(place, follow.design().shape(), needs);
      return Optional.of(defined);
    }
    TablePlan.Rest rest = (TablePlan.Rest) plan;
    if (!place.hasOffsets()) {
      // Nothing could give a parked table the changes that it would miss.
      throw new FirnException.NeedsDecision(
          target.name() + " cannot take the job's changes. " + rest.state().reason());
    }
    Definition parked = new Definition(target, rest.state(), null);
    parked.store(place, rest.shape(), Needs.NONE);
    LOG.warn("{} is parked. {}", target.name(), rest.state().reason());
    return Optional.of(parked);
  }

  /** The table as the lake knows it, grown for the events that have to fit. */
  private static EventTable learn(
      Workplace place, TableName name, TableRule rule, Optional<LakeTable> found, Needs needs) {
    PipelineSettings settings = place.settings();
    Shape known =
        found
            .map(target -> TableState.of(target.table(), settings.name()).fingerprint())
            .filter(fingerprint -> !fingerprint.isEmpty())
            .map(fingerprint -> Shape.fromJson(fingerprint.text()))
            .orElse(Shape.EMPTY);
    boolean letters = name.equals(DeadLetterTable.name(settings.name()));
    Learner learner =
        new Learner(
            name,
            letters ? DeadLetters.SHAPE : known,
            rule,
            false,
            EventSettings.rescuesConflicts(settings));
    JobHistory history = history(place, found);
    needs.teacher.accept(learner, history);
    return new EventTable(
        name, learner.shape(), rule, history.toJson(), EventSettings.fillsNull(settings));
  }

  /** Commits whatever the table lacks of this definition. */
  private void store(Workplace place, TableShape shape, Needs needs) {
    String pipeline = place.settings().name();
    Optional<Claim> before = Claim.of(table().properties(), pipeline);
    Optional<Claim> claim =
        before
            .filter(held -> !needs.claim || held.job().equals(place.plan().job()))
            .or(
                () ->
                    Optional.of(
                            new Claim(
                                place.plan().job(),
                                UUID.randomUUID().toString(),
                                ShareWriter.nextSequence(table())))
                        .filter(unused -> needs.claim));
    Set<Integer> rescued =
        needs.rescued.stream()
            .filter(id -> shape.schema().findField(id) != null)
            .collect(Collectors.toSet());
    if (claim.equals(before)
        && state.equals(TableState.of(table(), pipeline))
        && shape.isStoredIn(table())
        && MergeWriter.rescuedFields(table()).containsAll(rescued)) {
      return;
    }
    try (MergeWriter writer =
        MergeWriter.open(table(), shape, Resources.writing(place.settings()), place.allocator())) {
      writer.expectRescued(rescued);
      writer.commit(
          new Commit(
              writer.position().isEmpty() ? Commit.Kind.COPY : Commit.Kind.CHANGES,
              writer
                  .position()
                  .orElseGet(() -> JobCheckpoints.position(place.settings(), place.lake())),
              claim.map(held -> held.addTo(state.toJson())).orElse(state.toJson())));
      // Whoever reads the table next must see this definition, and no later one.
      table().refresh();
      if (!bookmark(pipeline)
          .map(Bookmark::snapshotId)
          .equals(Optional.of(writer.snapshotId().orElseThrow()))) {
        throw new TableRedefinedException(target.name());
      }
    }
  }
}
