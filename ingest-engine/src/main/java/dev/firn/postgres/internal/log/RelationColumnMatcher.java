package dev.firn.postgres.internal.log;

import dev.firn.postgres.internal.catalog.PostgresFingerprint;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Works out which columns a row in the log had. The log lists a table's columns by name, in order
 * of their numbers, but without the numbers; and since then they may have been renamed, dropped or
 * added.
 *
 * <p>Between two fingerprints, a column that is in both was there all the time, so the log's list
 * is those, some that were dropped since, and the added ones up to some point. Mostly the count
 * alone decides. Where it does not, a column whose catalog row is untouched has had one name all
 * along, and is found by that. For the rest, the assignment with the most matching names is taken;
 * {@code PostgresSchemaDiffer} reports those as doubtful then, so a wrong guess is found before it
 * is committed.
 */
final class RelationColumnMatcher {
  private static final int IMPOSSIBLE = Integer.MIN_VALUE / 2;

  /** A column number that the log may list. One in neither fingerprint has come and gone. */
  private record Candidate(
      int number, Set<String> names, int weight, boolean old, boolean survives) {}

  private final List<Candidate> candidates = new ArrayList<>();
  private final List<String> logged;
  private final Map<Integer, Integer> scores = new HashMap<>();

  private RelationColumnMatcher(
      PostgresFingerprint old, PostgresFingerprint now, List<String> logged) {
    this.logged = logged;
    for (int number = 1; number <= now.lastColumnNumber(); number++) {
      List<PostgresFingerprint.Column> known =
          Stream.concat(old.column(number).stream(), now.column(number).stream()).toList();
      boolean isOld = number <= old.lastColumnNumber();
      if (known.stream().noneMatch(PostgresFingerprint.Column::generated)
          && !(isOld && known.isEmpty())) {
        Set<String> names =
            known.stream().map(PostgresFingerprint.Column::name).collect(Collectors.toSet());
        boolean untouched = known.size() == 2 && known.get(0).equals(known.get(1));
        int weight = untouched ? logged.size() + 1 : 1;
        candidates.add(new Candidate(number, names, weight, isOld, now.column(number).isPresent()));
      }
    }
  }

  /**
   * The column number of each name that the log lists, if the list fits the table's history at all.
   */
  static Optional<int[]> match(
      PostgresFingerprint old, PostgresFingerprint now, List<String> logged) {
    RelationColumnMatcher alignment = new RelationColumnMatcher(old, now, logged);
    for (int candidate = alignment.candidates.size(); candidate >= 0; candidate--) {
      alignment.score(candidate);
    }
    if (alignment.bestScore(0, 0) < 0) {
      return Optional.empty();
    }
    int[] numbers = new int[logged.size()];
    int name = 0;
    for (int candidate = 0; name < numbers.length; candidate++) {
      if (alignment.scoreIfTaken(candidate, name) == alignment.bestScore(candidate, name)) {
        numbers[name++] = alignment.candidates.get(candidate).number;
      }
    }
    return Optional.of(numbers);
  }

  /** Scores the ways to go on from a candidate, given the scores of those after it. */
  private void score(int candidate) {
    boolean atEnd = candidate == candidates.size();
    // The list may end where only added columns are left.
    if (atEnd || !candidates.get(candidate).old) {
      putScore(candidate, logged.size(), 0);
    }
    if (atEnd) {
      return;
    }
    int fewest =
        (int) candidates.subList(0, candidate).stream().filter(Candidate::survives).count();
    for (int name = fewest; name <= Math.min(candidate, logged.size()); name++) {
      int skipping =
          candidates.get(candidate).survives ? IMPOSSIBLE : bestScore(candidate + 1, name);
      putScore(
          candidate,
          name,
          Math.max(bestScore(candidate, name), Math.max(skipping, scoreIfTaken(candidate, name))));
    }
  }

  private int scoreIfTaken(int candidate, int name) {
    if (name == logged.size()) {
      return IMPOSSIBLE;
    }
    Candidate column = candidates.get(candidate);
    return bestScore(candidate + 1, name + 1)
        + (column.names.contains(logged.get(name)) ? column.weight : 0);
  }

  private int bestScore(int candidate, int name) {
    return scores.getOrDefault(candidate * (logged.size() + 1) + name, IMPOSSIBLE);
  }

  private void putScore(int candidate, int name, int score) {
    scores.put(candidate * (logged.size() + 1) + name, score);
  }
}
