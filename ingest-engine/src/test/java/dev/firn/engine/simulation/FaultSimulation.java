package dev.firn.engine.simulation;

import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Queue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Plays seeded histories of the real engine and merge writer against a model.
 *
 * <p>Only the surroundings are fakes: a source, a catalog and its storage, all in memory. Every
 * call to them passes an {@link SimulatedProcess}, where it may meet a {@link Fault}, and every
 * commit, deletion and acknowledgement passes the {@link ModelCheck}.
 *
 * <p>A seed fixes the transactions, the commands and the fault at each call. It does not fix how
 * the engine's own threads interleave, so a failure that needs a race may take several plays of its
 * seed. Each failure therefore comes with the story of its history.
 *
 * <p>{@code -Dfirn.simulations=N} sets the number of histories, and {@code
 * -Dfirn.simulation.first-seed=S} the first seed.
 */
final class FaultSimulation {
  static final int DEFAULT_HISTORIES = 100;

  /** Iceberg sleeps whenever it waits for its pool, so a history is idle most of the time. */
  private static final int THREADS = 4 * Runtime.getRuntime().availableProcessors();

  /** A standby may wait half a minute for a lease, and the later histories go on meanwhile. */
  private static final int MAX_UNFINISHED = 600;

  private static final int HANG_MINUTES = 5;
  private static final int MAX_FAILURES = Integer.getInteger("firn.simulation.most-failures", 1);
  private static final int PROGRESS_EVERY = 250;

  private record Play(SimulatedHistory history, Future<?> result) {}

  private final FaultCounts tally = new FaultCounts();
  private final List<AssertionError> failures = new ArrayList<>();

  private FaultSimulation() {}

  /** For long runs, which need no build tool around them. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    System.exit(play(firstSeed(), histories()).failures.isEmpty() ? 0 : 1);
  }

  static int histories() {
    return Integer.getInteger("firn.simulations", DEFAULT_HISTORIES);
  }

  static long firstSeed() {
    return Long.getLong("firn.simulation.first-seed", 1);
  }

  static FaultSimulation play(long firstSeed, int histories)
      throws IOException, InterruptedException {
    FaultSimulation simulation = new FaultSimulation();
    Path folder = scratchFolder();
    ExecutorService players = Executors.newFixedThreadPool(THREADS);
    // Every fault is logged as a warning.
    PrintStream log = System.err;
    System.setErr(new PrintStream(OutputStream.nullOutputStream(), false, StandardCharsets.UTF_8));
    try {
      simulation.playAll(firstSeed, histories, folder, players);
    } finally {
      System.setErr(log);
      players.shutdownNow();
    }
    SimulatedHistory.delete(folder);
    return simulation;
  }

  FaultCounts tally() {
    return tally;
  }

  List<AssertionError> failures() {
    return failures;
  }

  private void playAll(long firstSeed, int histories, Path folder, ExecutorService players)
      throws InterruptedException {
    long started = System.nanoTime();
    Queue<Play> playing = new ArrayDeque<>();
    int begun = 0;
    int ended = 0;
    do {
      while (begun < histories
          && playing.size() < MAX_UNFINISHED
          && failures.size() < MAX_FAILURES) {
        long seed = firstSeed + begun++;
        SimulatedHistory history =
            new SimulatedHistory(seed, folder.resolve(Long.toString(seed)), tally);
        playing.add(new Play(history, players.submit(history::play)));
      }
      await(playing.remove());
      if (++ended % PROGRESS_EVERY == 0 || ended == begun) {
        double seconds = (System.nanoTime() - started) / 1e9;
        System.out.printf(
            Locale.ROOT,
            "%,d histories from seed %d, %d failed, in %.0f s (%.1f a second)%n",
            ended,
            firstSeed,
            failures.size(),
            seconds,
            ended / seconds);
      }
    } while (!playing.isEmpty());
    System.out.println(tally);
  }

  private void await(Play play) throws InterruptedException {
    try {
      play.result.get(HANG_MINUTES, TimeUnit.MINUTES);
    } catch (ExecutionException e) {
      fail(
          e.getCause() instanceof AssertionError breach
              ? breach
              : new AssertionError(play.history.describe(e.getMessage()), e.getCause()));
    } catch (TimeoutException e) {
      fail(new AssertionError(play.history.describe("It hangs"), e));
    }
  }

  private void fail(AssertionError failure) {
    failures.add(failure);
    failure.printStackTrace(System.out);
  }

  /** Key indexes are synced to disk, which costs nothing on a file system in memory. */
  private static Path scratchFolder() throws IOException {
    Path memory = Path.of("/dev/shm");
    return Files.isWritable(memory)
        ? Files.createTempDirectory(memory, "firn-simulation-")
        : Files.createTempDirectory("firn-simulation-");
  }
}
