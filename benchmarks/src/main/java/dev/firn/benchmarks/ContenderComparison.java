package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.Contender;
import dev.firn.benchmarks.contenders.ContenderKind;
import dev.firn.benchmarks.contenders.FirnSync;
import dev.firn.benchmarks.contenders.LogReaderKind;
import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.Target;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.Phase;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksum;
import dev.firn.benchmarks.workload.WorkloadShape;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.ToDoubleFunction;

/** Copies one workload, then drains the changes to it, with each contender in turn. */
final class ContenderComparison {
  private final PostgresWorkload workload;
  private final int runs;
  private final Map<ContenderKind, Contender> contenders = new EnumMap<>(ContenderKind.class);
  private final PhaseResults copy;
  private final PhaseResults changes;

  ContenderComparison(
      PostgresWorkload workload,
      ProcessMeter meter,
      Set<ContenderKind> entrants,
      Optional<Path> baseline,
      int runs)
      throws IOException {
    this.workload = workload;
    this.runs = runs;
    this.copy = new PhaseResults(Phase.COPY, workload.rows());
    this.changes = new PhaseResults(Phase.CHANGES, workload.changes());
    for (ContenderKind entrant : entrants) {
      contenders.put(entrant, entrant.enter(workload, meter, baseline));
    }
  }

  void run() throws IOException, SQLException, InterruptedException {
    repeat(Phase.COPY, copy);
    System.err.println("Making the changes...");
    for (Contender contender : contenders.values()) {
      contender.beforeChanges();
    }
    workload.changeForPeers();
    repeat(Phase.CHANGES, changes);
  }

  List<PhaseResults> phases() {
    return List.of(copy, changes);
  }

  String report() {
    StringBuilder report = new StringBuilder(copy.table() + "\n" + changes.table());
    List<Target> targets = targets(copy, changes);
    if (!targets.isEmpty()) {
      report.append("\nAgainst Flink CDC\n");
      targets.forEach(target -> report.append(target).append('\n'));
    }
    for (ContenderKind firn : copy.entrants()) {
      ContenderKind baseline = firn.baseline().filter(contenders::containsKey).orElse(null);
      if (baseline != null) {
        report.append(
            String.format(
                Locale.ROOT,
                "%n%s, in times the baseline's wall time: copy %.3f, changes %.3f%n",
                firn.title(),
                copy.median(firn).wallSeconds() / copy.median(baseline).wallSeconds(),
                changes.median(firn).wallSeconds() / changes.median(baseline).wallSeconds()));
      }
    }
    return report.toString();
  }

  /** Nothing can run on the workload after this. */
  String timeVerify() throws IOException, SQLException, InterruptedException {
    for (Map.Entry<ContenderKind, Contender> entry : contenders.entrySet()) {
      if (entry.getValue() instanceof FirnSync firn) {
        double seconds = ProcessCost.median(firn.verify(runs)).wallSeconds();
        return String.format(
            Locale.ROOT,
            "firn verify found one changed cell in %.2f s, %.1f times Firn's copy.%n",
            seconds,
            seconds / copy.median(entry.getKey()).wallSeconds());
      }
    }
    throw new IllegalStateException("Firn did not take part");
  }

  /** Firn against Flink, in the phases that Flink got right. */
  static List<Target> targets(PhaseResults copy, PhaseResults changes) {
    List<Target> targets = new ArrayList<>();
    for (ContenderKind firn : copy.entrants()) {
      LogReaderKind reader = firn.reader().orElse(null);
      if (reader != null) {
        targets.addAll(againstFlink("Copy", copy, firn, 5));
        targets.addAll(
            againstFlink("Changes", changes, firn, reader == LogReaderKind.DIRECT ? 3.5 : 1.4));
      }
    }
    return targets;
  }

  private static List<Target> againstFlink(
      String phase, PhaseResults results, ContenderKind firn, double leastSpeed) {
    if (!results.entrants().contains(ContenderKind.FLINK)
        || results.wrong().contains(ContenderKind.FLINK)) {
      return List.of();
    }
    String subject =
        phase
            + ", "
            + firn.reader().orElseThrow()
            + (firn == ContenderKind.FIRN_UNMAINTAINED ? ", no upkeep" : "");
    return List.of(
        Target.atLeast(
            subject + ": times Flink's speed",
            1 / share(results, firn, ProcessCost::wallSeconds),
            leastSpeed),
        Target.atMost(
            subject + ": share of Flink's peak RSS",
            share(results, firn, ProcessCost::peakBytes),
            0.5));
  }

  private static double share(
      PhaseResults results, ContenderKind firn, ToDoubleFunction<ProcessCost> figure) {
    return figure.applyAsDouble(results.median(firn))
        / figure.applyAsDouble(results.median(ContenderKind.FLINK));
  }

  /** The contenders take turns, so that a slow spell of the machine falls on all of them. */
  private void repeat(Phase phase, PhaseResults results)
      throws IOException, SQLException, InterruptedException {
    RowChecksum source = workload.digest();
    for (int run = 1; run <= runs; run++) {
      for (Map.Entry<ContenderKind, Contender> entry : contenders.entrySet()) {
        ContenderKind entrant = entry.getKey();
        ProcessCost cost = entry.getValue().run(phase);
        results.add(entrant, BenchmarkCommand.noted("run " + run + ": " + entrant.title(), cost));
        try {
          entry.getValue().check(phase, source);
        } catch (WrongResultException e) {
          // Losing the values that the log leaves out is a peer's own fault, and worth reporting.
          // Any other wrong result means that Firn or this benchmark is broken.
          if (workload.shape() != WorkloadShape.WIDE || entrant.reader().isPresent()) {
            throw e;
          }
          results.markWrong(entrant, String.valueOf(e.getMessage()));
        }
      }
    }
  }
}
