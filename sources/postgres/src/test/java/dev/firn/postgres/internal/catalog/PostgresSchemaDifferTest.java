package dev.firn.postgres.internal.catalog;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.postgres.internal.catalog.PostgresFingerprint.Column;
import dev.firn.postgres.internal.catalog.PostgresFingerprint.Storage;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SchemaDiff;
import java.util.List;
import org.junit.jupiter.api.Test;

class PostgresSchemaDifferTest {
  private static final PostgresFingerprint PLAIN = SampleFingerprints.of("id a b");
  private static final Storage REWRITTEN = new Storage(1, 9, "", "true");
  private static final Storage LOW = new Storage(10, 10, "5 ", "a < 5");
  private static final Storage HIGH = new Storage(11, 11, "6 ", "a >= 5");

  @Test
  void aFingerprintSurvivesItsJsonForm() {
    PostgresFingerprint print =
        SampleFingerprints.with(SampleFingerprints.of("id - \"b"), LOW, HIGH);
    assertThat(PostgresFingerprint.fromJson(print.toJson())).isEqualTo(print);
  }

  @Test
  void vacuumingLeavesNoDoubt() {
    assertThat(drift(PLAIN, SampleFingerprints.with(PLAIN, REWRITTEN))).isEqualTo(SchemaDiff.NONE);
  }

  @Test
  void addingRenamingAndDroppingOnlyReshape() {
    for (String names : List.of("id a b c", "id x b", "id - b")) {
      SchemaDiff drift = drift(PLAIN, SampleFingerprints.of(names));
      assertThat(drift.changesRowLayout()).isTrue();
      assertThat(drift.recopyReason()).isEmpty();
      assertThat(drift.doubtfulColumns()).isEmpty();
    }
  }

  @Test
  void aRewriteMakesOnlyTheAlteredColumnDoubtful() {
    PostgresFingerprint altered =
        SampleFingerprints.with(PLAIN, new Column(2, "a", SampleFingerprints.INT4, "7", false, ""));
    assertThat(drift(PLAIN, altered).doubtfulColumns()).isEmpty();
    assertThat(drift(PLAIN, SampleFingerprints.with(altered, REWRITTEN)).doubtfulColumns())
        .containsExactly(2);
  }

  @Test
  void aColumnThatIsAddedBesideADropIsDoubtful() {
    assertThat(drift(PLAIN, SampleFingerprints.of("id a - b")).doubtfulColumns())
        .containsExactly(4);
  }

  @Test
  void aRenamedColumnIsDoubtfulOnlyBetweenADropAndAnotherChange() {
    Column renamed = new Column(3, "a", SampleFingerprints.INT4, "7", false, "");
    assertThat(
            drift(PLAIN, SampleFingerprints.with(SampleFingerprints.of("id - b"), renamed))
                .doubtfulColumns())
        .isEmpty();
    assertThat(
            drift(PLAIN, SampleFingerprints.with(SampleFingerprints.of("id - b b"), renamed))
                .doubtfulColumns())
        .containsExactly(3, 4);
  }

  @Test
  void aDoubtfulKeyMakesEveryColumnDoubtful() {
    PostgresFingerprint altered =
        SampleFingerprints.with(
            PLAIN, new Column(1, "id", SampleFingerprints.INT4, "7", false, ""));
    assertThat(drift(PLAIN, SampleFingerprints.with(altered, REWRITTEN)).doubtfulColumns())
        .containsExactly(1, 2, 3);
  }

  @Test
  void staleRowsAreThoseOfThePartitionsThatCameOrWent() {
    PostgresFingerprint one = SampleFingerprints.with(PLAIN, LOW);
    PostgresFingerprint both = SampleFingerprints.with(PLAIN, LOW, HIGH);
    assertThat(drift(one, both).staleRows())
        .contains(new SchemaDiff.RowFilter(new RowCondition("(a >= 5)"), List.of(2), true));
    assertThat(drift(both, one).staleRows())
        .contains(new SchemaDiff.RowFilter(new RowCondition("(a >= 5)"), List.of(2), false));
  }

  /** Adding a column with a volatile default does that, and alters none of the old columns. */
  @Test
  void aCopyOutlivesANewPartitionButNoDropOrRewrite() {
    PostgresFingerprint old = SampleFingerprints.with(PLAIN, LOW, HIGH);
    Storage newLow = new Storage(10, 20, "5 ", "a < 5");
    Storage newHigh = new Storage(11, 21, "6 ", "a >= 5");

    assertThat(isCopyStillValid(old, HIGH)).isFalse();
    assertThat(isCopyStillValid(old, newLow, HIGH)).isFalse();
    assertThat(isCopyStillValid(old, newLow, newHigh)).isFalse();
    assertThat(isCopyStillValid(SampleFingerprints.with(PLAIN, new Storage[0]), LOW)).isTrue();
  }

  @Test
  void aHashTestIsKeptOnlyWhileItsParentIsKnownToExist() {
    Storage even = new Storage(12, 12, "7 ", "satisfies_hash_partition('20'::oid, 2, 0, b)");
    Storage odd = new Storage(13, 13, "8 ", "satisfies_hash_partition('20'::oid, 2, 1, b)");
    PostgresFingerprint all = SampleFingerprints.with(PLAIN, LOW, even, odd);

    assertThat(
            drift(all, SampleFingerprints.with(PLAIN, LOW, even))
                .staleRows()
                .orElseThrow()
                .condition()
                .text())
        .isEqualTo("(" + odd.condition() + ")");
    assertThat(
            drift(all, SampleFingerprints.with(PLAIN, LOW))
                .staleRows()
                .orElseThrow()
                .condition()
                .text())
        .doesNotContain("satisfies_hash_partition");
  }

  private static boolean isCopyStillValid(PostgresFingerprint old, Storage... now) {
    return SampleFingerprints.table(SampleFingerprints.with(old, now))
        .isCopyStillValid(old.toJson());
  }

  private static SchemaDiff drift(PostgresFingerprint old, PostgresFingerprint now) {
    return PostgresSchemaDiffer.between(old, SampleFingerprints.table(now));
  }
}
