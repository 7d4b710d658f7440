package dev.firn.postgres.internal.snapshot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.postgres.internal.snapshot.SlotCommits.Commit;
import java.util.List;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;

class SlotCommitsTest {
  /** The ids wrap around between the second and the third. */
  private static final List<Commit> COMMITS =
      List.of(new Commit(-1, 100, 110), new Commit(-2, 120, 130), new Commit(3, 140, 150));

  @Test
  void aSnapshotThatSeesAPrefixCutsTheLogAfterIt() {
    assertThat(cut("4294967294:4294967294:", 90)).hasValue(90);
    assertThat(cut("4294967294:4294967296:4294967294", 90)).hasValue(110);
    assertThat(cut("4294967296:4294967296:", 90)).hasValue(130);
    assertThat(cut("4294967300:4294967300:", 200)).hasValue(200);
  }

  @Test
  void oneThatSeesCommitsOutOfOrderDoesNot() {
    assertThat(cut("4294967295:4294967295:", 90)).isEmpty();
    assertThat(cut("4294967294:4294967300:4294967294", 90)).isEmpty();
  }

  @Test
  void norDoesOneThatLacksACommitBeforeTheFloor() {
    assertThat(cut("4294967296:4294967296:", 140)).hasValue(140);
    assertThat(cut("4294967296:4294967296:", 150)).isEmpty();
  }

  private static OptionalLong cut(String snapshot, long floor) {
    return SlotCommits.findCut(COMMITS, XidSnapshot.parse(snapshot), floor);
  }
}
