package dev.firn.postgres.internal.log;

import dev.firn.postgres.internal.catalog.PostgresFingerprint;
import dev.firn.postgres.internal.catalog.PostgresFingerprint.Column;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Matches the columns of a pgoutput Relation message to the table's column numbers ({@code
 * attnum}). The message lists columns by name, in the order of their numbers, but without the
 * numbers; and since then columns may have been renamed, dropped or added.
 *
 * <p>A column that is in both the stored and the current fingerprint existed all the time. So the
 * message lists all of those, some that were dropped since, and the added ones up to some point.
 * Mostly the count alone decides. Where it does not, a column whose catalog row is unchanged has
 * had one name all along, and is found by that name. For the rest, the assignment with the most
 * matching names is taken. {@code PostgresSchemaDiffer} then has the engine compare those columns
 * with the source, so a wrong guess is found before it is committed.
 */
final class RelationColumnMatcher {
  private static final int IMPOSSIBLE = Integer.MIN_VALUE / 2;

  /**
   * A column number that the message may list. One that is in neither fingerprint was added and
   * dropped between the two.
   */
  private record Candidate(
      int number, Set<String> names, int weight, boolean old, boolean survives) {}

  private final List<Candidate> candidates = new ArrayList<>();
  private final List<String> logged;
  private final Map<Integer, Integer> scores = new HashMap<>();

  private RelationColumnMatcher(
      PostgresFingerprint old, PostgresFingerprint now, List<String> logged) {
    this.logged = logged;
    for (int number = 1; number <= now.lastColumnNumber(); number++) {
      List<Column> known =
          Stream.concat(old.column(number).stream(), now.column(number).stream()).toList();
      boolean isOld = number <= old.lastColumnNumber();
      if (known.stream().noneMatch(Column::generated) && !(isOld && known.isEmpty())) {
        Set<String> names = known.stream().map(Column::name).collect(Collectors.toSet());
        boolean untouched = known.size() == 2 && known.get(0).equals(known.get(1));
        int weight = untouched ? logged.size() + 1 : 1;
        candidates.add(new Candidate(number, names, weight, isOld, now.column(number).isPresent()));
      }
    }
  }

  /**
   * Returns the column number of each logged name, or empty if the table cannot have had such a
   * list of columns.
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

  /**
   * Computes the best score from this candidate on, for each number of names matched before it.
   * Later candidates must be scored already.
   */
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
