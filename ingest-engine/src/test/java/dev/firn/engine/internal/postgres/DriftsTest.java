package dev.firn.engine.internal.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.internal.postgres.Fingerprint.Column;
import dev.firn.engine.internal.postgres.Fingerprint.Storage;
import dev.firn.engine.internal.source.Drift;
import dev.firn.engine.internal.source.RowCondition;
import java.util.List;
import org.junit.jupiter.api.Test;

class DriftsTest {
  private static final Fingerprint PLAIN = Prints.of("id a b");
  private static final Storage REWRITTEN = new Storage(1, 9, "", "true");
  private static final Storage LOW = new Storage(10, 10, "5 ", "a < 5");
  private static final Storage HIGH = new Storage(11, 11, "6 ", "a >= 5");

  @Test
  void aFingerprintSurvivesItsJsonForm() {
    Fingerprint print = Prints.with(Prints.of("id - \"b"), LOW, HIGH);
    assertThat(Fingerprint.fromJson(print.toJson())).isEqualTo(print);
  }

  @Test
  void vacuumingLeavesNoDoubt() {
    assertThat(drift(PLAIN, Prints.with(PLAIN, REWRITTEN))).isEqualTo(Drift.NONE);
  }

  @Test
  void addingRenamingAndDroppingOnlyReshape() {
    for (String names : List.of("id a b c", "id x b", "id - b")) {
      Drift drift = drift(PLAIN, Prints.of(names));
      assertThat(drift.reshaped()).isTrue();
      assertThat(drift.rewritten()).isEmpty();
      assertThat(drift.doubtfulColumns()).isEmpty();
    }
  }

  @Test
  void aRewriteMakesOnlyTheAlteredColumnDoubtful() {
    Fingerprint altered = Prints.with(PLAIN, new Column(2, "a", Prints.INT4, "7", false, ""));
    assertThat(drift(PLAIN, altered).doubtfulColumns()).isEmpty();
    assertThat(drift(PLAIN, Prints.with(altered, REWRITTEN)).doubtfulColumns()).containsExactly(2);
  }

  @Test
  void aColumnThatIsAddedBesideADropIsDoubtful() {
    assertThat(drift(PLAIN, Prints.of("id a - b")).doubtfulColumns()).containsExactly(4);
  }

  @Test
  void aRenamedColumnIsDoubtfulOnlyBetweenADropAndAnotherChange() {
    Column renamed = new Column(3, "a", Prints.INT4, "7", false, "");
    assertThat(drift(PLAIN, Prints.with(Prints.of("id - b"), renamed)).doubtfulColumns()).isEmpty();
    assertThat(drift(PLAIN, Prints.with(Prints.of("id - b b"), renamed)).doubtfulColumns())
        .containsExactly(3, 4);
  }

  @Test
  void aDoubtfulKeyMakesEveryColumnDoubtful() {
    Fingerprint altered = Prints.with(PLAIN, new Column(1, "id", Prints.INT4, "7", false, ""));
    assertThat(drift(PLAIN, Prints.with(altered, REWRITTEN)).doubtfulColumns())
        .containsExactly(1, 2, 3);
  }

  @Test
  void staleRowsAreThoseOfThePartitionsThatCameOrWent() {
    Fingerprint one = Prints.with(PLAIN, LOW);
    Fingerprint both = Prints.with(PLAIN, LOW, HIGH);
    assertThat(drift(one, both).staleRows())
        .contains(new Drift.RowFilter(new RowCondition("(a >= 5)"), List.of(2), true));
    assertThat(drift(both, one).staleRows())
        .contains(new Drift.RowFilter(new RowCondition("(a >= 5)"), List.of(2), false));
  }

  @Test
  void aHashTestIsKeptOnlyWhileItsParentIsKnownToExist() {
    Storage even = new Storage(12, 12, "7 ", "satisfies_hash_partition('20'::oid, 2, 0, b)");
    Storage odd = new Storage(13, 13, "8 ", "satisfies_hash_partition('20'::oid, 2, 1, b)");
    Fingerprint all = Prints.with(PLAIN, LOW, even, odd);

    assertThat(
            drift(all, Prints.with(PLAIN, LOW, even)).staleRows().orElseThrow().condition().text())
        .isEqualTo("(" + odd.condition() + ")");
    assertThat(drift(all, Prints.with(PLAIN, LOW)).staleRows().orElseThrow().condition().text())
        .doesNotContain("satisfies_hash_partition");
  }

  private static Drift drift(Fingerprint old, Fingerprint now) {
    return Drifts.between(old, Prints.table(now));
  }
}
