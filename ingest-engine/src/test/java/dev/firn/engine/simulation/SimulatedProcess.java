package dev.firn.engine.simulation;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * One process of the pipeline, as the gate through which all of its operations pass.
 *
 * <p>The fault at an operation depends only on the seed, the operation, its table and how often
 * that pair has come up. So tables that commit side by side get the same faults in any order.
 */
final class SimulatedProcess {
  /** The world around an instance. */
  interface Surroundings {
    /** Lets time pass before an operation, and says whether a late commit has arrived. */
    boolean tick(SplittableRandom random);

    /** Notes a fault, and if it is one that freezes the instance, plays it. */
    void strike(FaultPoint operation, String subject, Fault fault, SplittableRandom random);
  }

  /** Decides what goes wrong. */
  interface FaultSchedule {
    Optional<Fault> at(FaultPoint operation, String subject, SplittableRandom random);

    /** May hold an operation back, while the instance's other threads go on. */
    default void before(FaultPoint operation, String subject) {}

    /**
     * @param calm multiplies each operation's odds
     */
    static FaultSchedule byChance(int calm) {
      return (operation, subject, random) -> {
        if (random.nextInt(operation.odds() * calm) != 0) {
          return Optional.empty();
        }
        List<Fault> faults = List.copyOf(operation.faults());
        return Optional.of(faults.get(random.nextInt(faults.size())));
      };
    }

    /** The same, with only the faults that fail an operation. */
    static FaultSchedule withinProcess(int calm) {
      FaultSchedule all = byChance(calm);
      return (operation, subject, random) ->
          all.at(operation, subject, random).filter(fault -> !fault.freezes());
    }
  }

  private final long seed;

  /** Null if nothing goes wrong, and the surroundings stand still. */
  private final FaultSchedule schedule;

  private final Surroundings surroundings;
  private final Map<String, Integer> calls = new ConcurrentHashMap<>();
  private final Queue<Runnable> freezes = new ConcurrentLinkedQueue<>();
  private volatile Runnable onDisturbance = () -> {};
  private volatile boolean crashed;
  private volatile boolean disturbed;

  SimulatedProcess(long seed, FaultSchedule schedule, Surroundings surroundings) {
    this.seed = seed;
    this.schedule = schedule;
    this.surroundings = surroundings;
  }

  static SimulatedProcess faultless() {
    return new SimulatedProcess(0, null, null);
  }

  void onDisturbance(Runnable action) {
    onDisturbance = action;
  }

  /** Whether anything has happened that excuses a failure. */
  boolean wasDisturbed() {
    return disturbed;
  }

  void run(
      FaultPoint operation,
      String subject,
      Runnable effect,
      Function<Fault, RuntimeException> failure) {
    call(
        operation,
        subject,
        () -> {
          effect.run();
          return true;
        },
        failure);
  }

  <T> T call(
      FaultPoint operation,
      String subject,
      Supplier<T> effect,
      Function<Fault, RuntimeException> failure) {
    if (schedule == null) {
      return effect.get();
    }
    schedule.before(operation, subject);
    // All instances share Iceberg's pool. To freeze its threads would stop the rival too.
    if (isPooled()) {
      return pass(operation, subject, effect, failure);
    }
    synchronized (this) {
      return pass(operation, subject, effect, failure);
    }
  }

  private <T> T pass(
      FaultPoint operation,
      String subject,
      Supplier<T> effect,
      Function<Fault, RuntimeException> failure) {
    if (crashed) {
      throw failure.apply(Fault.CRASH_BEFORE);
    }
    String key = operation + subject;
    long call = (long) key.hashCode() << 32 | calls.merge(key, 1, Integer::sum);
    SplittableRandom random = new SplittableRandom(seed ^ call).split();
    Fault fault = schedule.at(operation, subject, random).orElse(null);
    if (fault != null) {
      if (fault != Fault.TABLE_FAILS) {
        disturb();
      }
      Runnable strike = () -> surroundings.strike(operation, subject, fault, random.split());
      if (fault.freezes()) {
        freezes.add(strike);
      } else {
        strike.run();
        crashed |= fault.crashes();
        if (fault.takesEffect()) {
          effect.get();
        }
        throw failure.apply(fault);
      }
    }
    if (!isPooled()) {
      for (Runnable freeze = freezes.poll(); freeze != null; freeze = freezes.poll()) {
        freeze.run();
      }
      if (surroundings.tick(random)) {
        disturb();
      }
    }
    return effect.get();
  }

  private void disturb() {
    disturbed = true;
    onDisturbance.run();
  }

  private static boolean isPooled() {
    String thread = Thread.currentThread().getName();
    // A command waits only briefly for two threads of its own, which may so outlive it.
    return thread.startsWith("iceberg-") || thread.matches("firn-lock-answers|firn-load");
  }
}
