package dev.firn.engine.simulation;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.address.OpenLake;
import dev.firn.catalog.storage.LakeUsage;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.runtime.SessionOutcome;
import dev.firn.engine.simulation.SimulatedProcess.FaultSchedule;
import dev.firn.feed.TableRows;
import dev.firn.writer.table.OutsideChanges;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.ServiceFailureException;

/** One seeded life of a pipeline: commands that go wrong, and last a sync that does not. */
final class SimulatedHistory {
  static final String PARKED = "commands that went on beside a parked table";
  static final String GAPS = "failovers that left a gap";
  static final String SMOOTH_FAILOVERS = "failovers that needed no copy";
  static final String TAKEOVERS = "services that took over";

  private static final int MAX_RIVALS = 2;

  /** What an instance is started to do. */
  private enum Command {
    SYNC,
    COPY_ONLY,
    RECOPY,
    RECOPY_ALL,
    /** Serves for a few reads of the log. */
    SERVE,
    /** Serves until every table that has not failed has caught up. */
    SERVE_UNTIL_CAUGHT_UP
  }

  private final long seed;
  private final Path folder;
  private final FaultCounts tally;
  private final SplittableRandom random;
  private final ModelDatabase database;
  private final ModelCheck check;
  private final MemoryLake lake;
  private final FaultyCatalog outside;
  private final FaultyTransactions.Kind catalogKind;
  private final String pipelineFile;
  private final Queue<String> story = new ConcurrentLinkedQueue<>();
  private final AtomicInteger rivals = new AtomicInteger();
  private boolean scripted;
  private boolean keepsHistories;
  private FaultSchedule scriptedRival;
  private volatile boolean mayHaveGap;
  private volatile boolean gapReported;

  /**
   * @param folder where to keep the caches; it is removed at the end
   */
  SimulatedHistory(long seed, Path folder, FaultCounts tally) {
    this(seed, FaultyTransactions.Kind.of(seed), folder, tally);
  }

  SimulatedHistory(long seed, FaultyTransactions.Kind catalogKind, Path folder, FaultCounts tally) {
    this.catalogKind = catalogKind;
    this.seed = seed;
    this.folder = folder;
    this.tally = tally;
    this.random = new SplittableRandom(seed).split();
    this.database = new ModelDatabase(random.split());
    this.check = new ModelCheck(database, tally);
    check.expect(catalogKind);
    this.lake = new MemoryLake(check);
    this.outside = new FaultyCatalog(lake, SimulatedProcess.faultless());
    this.pipelineFile =
        """
        name: %s
        source: {type: postgres, url: "postgresql://unused@127.0.0.1/unused"}
        lake: {path: unused, format-version: %d}
        commit: {interval: 1h, max-rows: %d}
        maintenance: {retain: %s, min-files: %d}
        """
            .formatted(
                ModelCheck.PIPELINE,
                random.nextInt(4) == 0 ? 2 : 3,
                random.nextInt(4, 16),
                seed % 3 == 0 ? "3d" : "1ms",
                seed % 4 == 0 ? 8 : 2);
  }

  void play() {
    keepsHistories = seed % 7 < Integer.getInteger("firn.simulation.histories-of-7", 1);
    endAfter(
        () -> {
          for (int left = random.nextInt(2, 5); left > 0 && check.breach().isEmpty(); left--) {
            execute(
                "home",
                command(random),
                FaultSchedule.byChance(random.nextInt(1, 4)),
                random.split());
            betweenCommands();
          }
          if (check.breach().isEmpty()) {
            goOnBesideBrokenTable();
          }
        });
  }

  /** Plays a sync for each schedule, in place of the seed's commands and faults. */
  void playSyncs(FaultSchedule... schedules) {
    scripted = true;
    endAfter(
        () -> {
          for (FaultSchedule schedule : schedules) {
            execute("home", Command.SYNC, schedule, random.split());
            database.work(3);
          }
        });
  }

  /** Plays a first sync, and after some transactions a second one that meets faults. */
  void playLaterSync(int transactions, FaultSchedule schedule) {
    scripted = true;
    endAfter(
        () -> {
          execute("home", Command.SYNC, null, random.split());
          database.work(transactions);
          execute("home", Command.SYNC, schedule, random.split());
        });
  }

  /** Plays a first sync, and after a restart of the source a second one that meets a rival. */
  void playSyncAfterRestart(FaultSchedule schedule, FaultSchedule ofRival) {
    scripted = true;
    scriptedRival = ofRival;
    endAfter(
        () -> {
          execute("home", Command.SYNC, null, random.split());
          database.restart();
          execute("home", Command.SYNC, schedule, random.split());
        });
  }

  /** Plays a sync that fails, and then a failover to a standby that has none of the log. */
  void playTotalLossAfter(FaultSchedule schedule) {
    scripted = true;
    endAfter(
        () -> {
          database.work(6);
          execute("home", Command.SYNC, schedule, random.split());
          check.failedOver(database.failOver(database.end(), 0));
          database.work(2);
        });
  }

  SimulatedHistory withHistoryTables() {
    keepsHistories = true;
    return this;
  }

  /** From now on the catalog fails for this table alone. */
  void breakInLake(String name) {
    database.tables().stream()
        .filter(table -> table.identity().equals(name))
        .forEach(
            table ->
                story.add(
                    database.trouble().begin(table.name(), TableTrouble.Place.WHOLE_LAKE_TABLE)));
  }

  boolean hasHadTrouble(String table) {
    return database.trouble().hasEverFailed(table);
  }

  MemoryLake lake() {
    return lake;
  }

  private void endAfter(Runnable commands) {
    try {
      commands.run();
      if (check.breach().isEmpty()) {
        lake.deliverDelayed();
        database.trouble().end();
        database.trouble().forgetMended();
        execute("home", Command.SYNC, null, random.split());
      }
      if (check.breach().isEmpty()) {
        compareWithSource();
      }
    } catch (RuntimeException e) {
      check.report("The simulation failed", e);
    } finally {
      delete(folder);
    }
    check
        .breach()
        .ifPresent(
            breach -> {
              throw new AssertionError(describe(breach.getMessage()), breach);
            });
  }

  String describe(String problem) {
    return "Seed %d, %s: %s%n  %s"
        .formatted(seed, catalogKind, problem, String.join("\n  ", story));
  }

  private static Command command(SplittableRandom choice) {
    return switch (choice.nextInt(10)) {
      case 0 -> Command.COPY_ONLY;
      case 1 -> Command.RECOPY;
      case 2, 3 -> Command.SERVE;
      default -> Command.SYNC;
    };
  }

  /** In every history, the healthy tables must once catch up while another is broken. */
  private void goOnBesideBrokenTable() {
    lake.deliverDelayed();
    breakTable(random);
    database.trouble().forgetMended();
    database.work(random.nextInt(3, 8));
    int start = database.end();
    execute(
        "home",
        random.nextInt(3) == 0 ? Command.SERVE_UNTIL_CAUGHT_UP : Command.SYNC,
        null,
        random.split());
    check.require(check.hasHealthyTablesAt(start), "A broken table has held back another");
  }

  private void breakTable(SplittableRandom choice) {
    List<ModelTable> tables = database.tables();
    story.add(
        database
            .trouble()
            .begin(
                tables.get(choice.nextInt(tables.size())).name(), check.hasHadAllTables(), choice));
  }

  private void breakOrMendTable(SplittableRandom choice) {
    if (database.trouble().isOn()) {
      story.add("the table is mended");
      database.trouble().end();
    } else {
      breakTable(choice);
    }
  }

  /** If the lake has lost changes, Firn must say so, and the command that it names must mend it. */
  private void failOver(String machine, int lost, SplittableRandom choice) {
    lake.deliverDelayed();
    int fork = database.failOver(lost, choice.nextInt(4));
    story.add("a standby takes over at %d, with the slot at %s".formatted(fork, database.slot()));
    mayHaveGap = check.failedOver(fork);
    if (!mayHaveGap && database.slot().isPresent()) {
      tally.add(SMOOTH_FAILOVERS);
      return;
    }
    database.trouble().end();
    database.trouble().forgetMended();
    database.work(choice.nextInt(8));
    execute(machine, Command.SYNC, null, choice.split());
    if (gapReported) {
      tally.add(GAPS);
      execute(machine, Command.RECOPY_ALL, FaultSchedule.withinProcess(2), choice.split());
      lake.deliverDelayed();
      execute(machine, Command.SYNC, null, choice.split());
    }
    if (gapReported) {
      execute(machine, Command.RECOPY_ALL, null, choice.split());
    }
    mayHaveGap = false;
    check.gapMended();
  }

  private static int lostTransactions(SplittableRandom choice) {
    return choice.nextBoolean() ? 0 : choice.nextInt(1, 6);
  }

  private void betweenCommands() {
    database.trouble().forgetMended();
    if (database.isDown() || random.nextInt(12) == 0) {
      failOver("home", lostTransactions(random), random);
    }
    if (random.nextInt(6) == 0) {
      breakOrMendTable(random);
    }
    database.work(random.nextInt(1, 4));
    if (random.nextInt(4) == 0) {
      story.add("the source restarts");
      database.restart();
    }
    if (random.nextInt(3) == 0) {
      story.add("the cache is deleted");
      delete(folder.resolve("home"));
    }
    if (random.nextInt(8) == 0) {
      story.add("maintenance");
      maintain("", random.split());
    }
  }

  private void execute(
      String machine, Command command, FaultSchedule schedule, SplittableRandom choice) {
    int start = database.end();
    gapReported = false;
    int incarnation = database.incarnation();
    story.add("%s: %s, with the log at %d".formatted(machine, command, start));
    SimulatedProcess instance =
        new SimulatedProcess(choice.nextLong(), schedule, new MachineSurroundings(machine));
    AtomicInteger readsLeft = new AtomicInteger(choice.nextInt(2, 10));
    List<Runnable> stop = new ArrayList<>();
    Runnable onRead =
        () -> {
          if (readsLeft.decrementAndGet() <= 0
              && (command == Command.SERVE
                  || check.hasHealthyTablesAt(start)
                  || check.breach().isPresent())) {
            stop.forEach(Runnable::run);
          }
        };
    IngestEngine engine =
        new IngestEngine(
            settings(machine),
            () -> openLake(instance),
            () -> new FaultySource(database, incarnation, instance, check, onRead));
    if (command == Command.SERVE || command == Command.SERVE_UNTIL_CAUGHT_UP) {
      // A stopped service passes its failure on, instead of sleeping until a retry.
      stop.add(engine.control()::stop);
      instance.onDisturbance(engine.control()::stop);
    }
    try {
      carryOut(engine, command, start);
      story.add(machine + ": done");
      tally.add("commands that succeeded");
    } catch (FirnException.OutsideFailure | ServiceFailureException e) {
      // A real lake's guard makes an OutsideFailure of the catalog's own.
      story.add(machine + ": " + e.getMessage());
      tally.add("commands that failed");
      if (!instance.wasDisturbed()) {
        check.report("A command failed although nothing went wrong", e);
      } else if (leaksMemory(e)) {
        check.report("A failure left Arrow memory behind", e);
      }
    } catch (FirnException.NeedsDecision e) {
      story.add(machine + ": " + e.getMessage());
      gapReported = mayHaveGap && e.getMessage().endsWith("firn recopy --all");
      if (!gapReported) {
        check.report("A command asked for a decision", e);
      }
    } catch (RuntimeException e) {
      check.report("A command ended with " + e, e);
    }
  }

  private OpenLake openLake(SimulatedProcess instance) {
    FaultyCatalog catalog = new FaultyCatalog(lake, instance, database.trouble());
    return new OpenLake(
        catalog,
        catalog,
        () -> {},
        new LakeUsage(),
        catalogKind == FaultyTransactions.Kind.NONE
            ? Optional.empty()
            : Optional.of(new FaultyTransactions(catalogKind, lake, instance, database.trouble())));
  }

  private void carryOut(IngestEngine engine, Command command, int start) {
    switch (command) {
      case SERVE, SERVE_UNTIL_CAUGHT_UP -> engine.run();
      case RECOPY_ALL -> requireComplete(engine.recopyAll());
      case COPY_ONLY -> requireComplete(engine.copyOnly());
      case RECOPY -> {
        String table = database.tables().get(0).identity();
        check.allowCopy(table);
        requireComplete(engine.recopy(Set.of(table)));
      }
      case SYNC -> {
        int incarnation = database.incarnation();
        Set<String> parked = requireComplete(engine.sync());
        // A failover may since have lost what it has caught up to.
        if (incarnation == database.incarnation()) {
          check.caughtUp(start, parked);
        }
      }
    }
  }

  /** Returns the parked tables. */
  private Set<String> requireComplete(SessionOutcome outcome) {
    Set<String> parked = outcome.parked().keySet();
    check.require(
        outcome.complete() && parked.stream().allMatch(database.trouble()::hasExcuse),
        "A command ended with " + outcome);
    if (!parked.isEmpty()) {
      tally.add(PARKED);
    }
    return parked;
  }

  private static boolean leaksMemory(Throwable failure) {
    return failure != null
        && (String.valueOf(failure.getMessage()).contains("Memory was leaked")
            || Stream.of(failure.getSuppressed())
                .anyMatch(other -> String.valueOf(other.getMessage()).contains("Memory was leaked"))
            || leaksMemory(failure.getCause()));
  }

  /** Reads as a user would, through the catalog and Iceberg's planning. */
  private void compareWithSource() {
    for (ModelTable table : database.tables()) {
      List<List<Object>> rows = new ArrayList<>();
      TableRows.current(outside.loadTable(TableIdentifier.parse(table.identity())))
          .forEachRow(rows::add);
      check.requireRows(table.identity(), rows, database.end(), "At the end");
    }
    check.require(database.slot().orElseThrow() == database.end(), "The log was not let go");
  }

  /** Works on the table that an instance is busy with, and by chance on the others. */
  private void maintain(String subject, SplittableRandom choice) {
    for (TableIdentifier name : lake.tables()) {
      if (subject.startsWith(name.toString()) || choice.nextInt(3) == 0) {
        Table table = outside.loadTable(name);
        int work = choice.nextInt(4);
        if (work != 0) {
          OtherEngine.compact(table, check.reader());
        }
        if (work != 1) {
          OtherEngine.expire(table);
          if (OutsideChanges.needsScan(table, ModelCheck.PIPELINE)) {
            check.allowLongWork(name.toString());
          }
        }
      }
    }
  }

  private PipelineSettings settings(String machine) {
    try {
      Path file = Files.createDirectories(folder.resolve(machine)).resolve("firn.yaml");
      String rules = keepsHistories ? "tables: [{match: '*', history: true}]" : "";
      return PipelineFile.load(Files.writeString(file, pipelineFile + rules), Map.of());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static void delete(Path root) {
    try (Stream<Path> paths = Files.exists(root) ? Files.walk(root) : Stream.empty()) {
      for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(path);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** What goes on around the instance on one machine. */
  private final class MachineSurroundings implements SimulatedProcess.Surroundings {
    private final String machine;

    MachineSurroundings(String machine) {
      this.machine = machine;
    }

    @Override
    public boolean tick(SplittableRandom choice) {
      if (choice.nextInt(100) == 0) {
        database.work(1);
      }
      if (choice.nextInt(30) == 0 && lake.deliverDelayed()) {
        story.add("a late commit lands");
        tally.add("commits that landed late");
        return true;
      }
      return false;
    }

    @Override
    public void strike(FaultPoint operation, String subject, Fault fault, SplittableRandom choice) {
      if (fault.startsRival() && (database.isDown() || rivals.incrementAndGet() > MAX_RIVALS)) {
        return;
      }
      story.add("%s: %s at %s %s".formatted(machine, fault, operation, subject));
      tally.add(operation, fault);
      if (fault.startsRival() || fault == Fault.LANDS_LATE) {
        check.allowOverlap();
      }
      try {
        if (fault == Fault.MAINTENANCE) {
          maintain(subject, choice);
        } else if (fault == Fault.TABLE_FAILS) {
          breakOrMendTable(choice);
        } else if (fault == Fault.FROZEN) {
          database.work(choice.nextInt(4));
        } else if (fault == Fault.FAILOVER) {
          database.goDown();
        } else if (fault == Fault.TAKEOVER) {
          database.work(choice.nextInt(3));
          execute("standby" + rivals.get(), Command.SERVE_UNTIL_CAUGHT_UP, null, choice);
          tally.add(TAKEOVERS);
        } else if (fault == Fault.FAILOVER_AND_RIVAL) {
          String successor = "successor" + rivals.get();
          Set<String> excused = database.trouble().excused();
          failOver(
              successor,
              scripted ? database.end() - check.checkpoint() : lostTransactions(choice),
              choice);
          execute(successor, Command.SYNC, null, choice);
          // The frozen command still reports the tables that were broken while it ran.
          database.trouble().excuse(excused);
        } else if (fault == Fault.RIVAL) {
          database.work(scriptedRival == null ? choice.nextInt(3) : 8);
          // Most rivals run to their end. The others leave a half-done state for the sleeper.
          FaultSchedule schedule =
              !scripted && choice.nextInt(3) == 0 ? FaultSchedule.byChance(3) : scriptedRival;
          execute("rival" + rivals.get(), Command.SYNC, schedule, choice);
        }
      } catch (RuntimeException e) {
        check.report("The simulation failed", e);
      }
    }
  }
}
