package dev.firn.engine.internal.run;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.internal.Failures;
import dev.firn.engine.internal.plan.LakeTables;
import dev.firn.engine.internal.publish.Publisher;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.Replay;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SupportsLogRetention;
import dev.firn.engine.internal.verify.Verdict;
import dev.firn.engine.internal.verify.Verifier;
import dev.firn.writer.internal.Upkeep;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.RootAllocator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs one pipeline's commands. Use it from one thread; others go through its {@link Control}. */
public final class Engine {

  private static final Logger LOG = LoggerFactory.getLogger(Engine.class);

  private final PipelineSettings settings;
  private final Supplier<Lake> lakes;
  private final Supplier<Source> sources;
  private final Control control;
  private volatile boolean everLocked;
  private boolean serving;

  public Engine(PipelineSettings settings) {
    this(settings, settings.lake()::open);
  }

  /**
   * The supplier is asked whenever the lake is needed, and what it returns is closed afterwards.
   */
  public Engine(PipelineSettings settings, Supplier<Lake> lakes) {
    this.settings = settings;
    this.lakes = lakes;
    this.control = new Control(settings);
    this.sources = () -> control.settings().connect(() -> Memories.read(settings, lakes));
  }

  /** Each supplier is asked once for every attempt, and what it returns is closed afterwards. */
  public Engine(PipelineSettings settings, Supplier<Lake> lakes, Supplier<Source> sources) {
    this.settings = settings;
    this.lakes = lakes;
    this.sources = sources;
    this.control = new Control(settings);
  }

  public Control control() {
    return control;
  }

  /** Ends the next command at the first commit that it can make after so long. */
  public void finishWithin(Duration budget) {
    control.finishWithin(budget);
  }

  /** Catches up to where the source's log ends now. */
  public Outcome sync() {
    return execute(settings, new Goal(Goal.Extent.CATCH_UP, Goal.Recopy.NONE));
  }

  /** Copies the tables that need it, and reads no changes. */
  public Outcome copyOnly() {
    return execute(settings, new Goal(Goal.Extent.COPIES_ONLY, Goal.Recopy.NONE));
  }

  /** Syncs, with these tables copied again. */
  public Outcome recopy(Set<String> tables) {
    return execute(settings, new Goal(Goal.Extent.CATCH_UP, new Goal.Recopy(false, tables)));
  }

  /** Copies every table again, and if the log has a gap starts it afresh. */
  public Outcome recopyAll() {
    return execute(settings, new Goal(Goal.Extent.CATCH_UP, new Goal.Recopy(true, Set.of())));
  }

  /**
   * Follows the source until stopped. Once it has had the pipeline, it outlasts outside failures.
   */
  public void run() {
    serving = true;
    try (Publisher unused =
        Publisher.start(
            () -> Optional.of(control.settings()).filter(inForce -> everLocked),
            lakes,
            control.activity().publishing())) {
      new ServiceLoop(control, this::execute, () -> everLocked).run();
    }
  }

  /**
   * Removes the pipeline from the source, so that the source keeps no log for it. The lake stays.
   */
  public void detach() {
    try (Source source = sources.get()) {
      source.lock();
      if (source instanceof SupportsLogRetention retention) {
        retention.detach();
      } else if (source instanceof Replay) {
        LOG.info("Firn keeps nothing in {}, so there is nothing to remove.", settings.source());
      }
    }
  }

  /** Compares the lake with the source. Only a repair needs the pipeline to itself. */
  public void verify(boolean repair, Consumer<Verdict> report) {
    onLake(
        lake -> {
          try (Source source = sources.get();
              BufferAllocator allocator = new RootAllocator(Resources.OFF_HEAP_BYTES)) {
            if (source instanceof Replay) {
              throw new FirnException.BadSettings(
                  "The source of %s has only events, and no tables to compare the lake with. firn status tells whether any event is unread or lost."
                      .formatted(settings.name()));
            }
            if (repair) {
              source.lock();
            }
            boolean hasGap =
                LogCheck.gapBesideWriter(
                            source, source.log(), Checkpoints.last(lake, settings.name()))
                        .isPresent()
                    || source.log().isEmpty();
            new Verifier(new Resources(settings, lake, source, allocator, control), repair)
                .run(hasGap, () -> Checkpoints.last(lake, settings.name()), report);
            return true;
          }
        });
  }

  /** Compacts and expires, however long it takes. Returns the number of compactions. */
  public int maintain(Upkeep.Effort effort) {
    return onLake(
        lake -> {
          try (Source source = sources.get();
              BufferAllocator allocator = new RootAllocator(Resources.OFF_HEAP_BYTES)) {
            source.lock();
            if (!Checkpoints.exist(lake, settings.name())) {
              return 0;
            }
            Resources resources = new Resources(settings, lake, source, allocator, control);
            try (Checkpoints checkpoints = Checkpoints.open(resources)) {
              return Maintenance.finish(
                  resources,
                  checkpoints,
                  new LakeTables(lake, settings).ofPipeline(),
                  effort,
                  ChronoUnit.FOREVER.getDuration());
            }
          }
        });
  }

  /** Tags every table at the last checkpoint. */
  public Tagging tag(String name) {
    return onLake(lake -> Tagging.set(lake, settings, name));
  }

  /** Returns the tables that had the tag. */
  public List<String> dropTag(String name) {
    return onLake(lake -> Tagging.drop(lake, settings, name));
  }

  /** Works on a lake that a sync has made. */
  public <T> T onLake(Function<Lake, T> work) {
    return explained(
        () -> {
          if (!settings.lake().exists()) {
            throw new FirnException.BadSettings(
                "There is no lake in " + settings.lake() + " yet. Make it with: firn sync");
          }
          try (Lake lake = lakes.get()) {
            return work.apply(lake);
          }
        });
  }

  /** Tests the source, the lake and the settings, and changes nothing. */
  public List<Finding> check() {
    return explained(() -> Inspection.ofEverything(settings, lakes, sources));
  }

  /** Gives a running service other settings, or throws and leaves it as it is. Thread-safe. */
  public void change(PipelineSettings next) {
    if (!next.hasRulesOf(control.settings())) {
      explained(
              () -> {
                try (Source source = next.connect(() -> Memories.read(settings, lakes))) {
                  return Inspection.ofChange(next, lakes, source);
                }
              })
          .ifPresent(
              failure -> {
                throw new FirnException.BadSettings(failure.text());
              });
    }
    control.change(next);
  }

  public Status status() {
    return explained(() -> Status.read(control.settings(), lakes, sources));
  }

  private Outcome execute(PipelineSettings inForce, Goal goal) {
    return explained(
        () -> {
          try (Source source = sources.get()) {
            source.lock();
            Optional<Source.LogState> log = source.log();
            try (Lake lake = lakes.get();
                BufferAllocator allocator = new RootAllocator(Resources.OFF_HEAP_BYTES)) {
              everLocked = true;
              Resources resources = new Resources(inForce, lake, source, allocator, control);
              LogCheck.requireOwnLog(resources, log, goal);
              Instant began = Instant.now();
              Outcome outcome;
              try (Run run = new Run(resources, goal)) {
                outcome = run.execute();
              }
              if (!serving && inForce.publish().isPresent()) {
                Publisher.catchUp(
                    inForce, lakes, control.activity().publishing(), began, control::isStopped);
              }
              return outcome;
            }
          }
        });
  }

  /** Gives the failures of storage, catalog and memory the form that commands can act on. */
  private <T> T explained(Supplier<T> work) {
    try {
      return work.get();
    } catch (OutOfMemoryException e) {
      throw new FirnException.NeedsDecision(
          "The rows in flight need more than Firn's limit of %d MB outside the heap. Nothing is lost. Exclude the largest columns, or split the pipeline."
              .formatted(Resources.OFF_HEAP_BYTES >> 20));
    } catch (RuntimeException e) {
      throw Failures.ofLake(
          "The lake in %s, or the cache in %s,".formatted(settings.lake(), settings.cacheFolder()),
          e);
    }
  }
}
