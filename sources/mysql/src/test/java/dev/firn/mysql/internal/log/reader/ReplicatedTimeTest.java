package dev.firn.mysql.internal.log.reader;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.position.FileOffset;
import java.time.Instant;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class ReplicatedTimeTest {
  private final ReplicatedTime time = new ReplicatedTime();

  @Test
  void thereIsNoneForFiveMinutesAfterAnotherServerOrAnEarlierGtid() {
    assertThat(time.get()).isEmpty();
    assertThat(after(1, "a", 5, 1000)).contains(1000L);
    assertThat(after(1, "a:tag", 1, 1001)).contains(1001L);
    assertThat(after(1, "a", 7, 1003)).contains(1003L);

    assertThat(after(1, "a", 6, 1002)).isEmpty();
    assertThat(after(1, "a", 8, 1303)).isEmpty();
    assertThat(after(1, "a", 9, 1304)).contains(1304L);

    assertThat(after(2, "b", 10, 1305)).isEmpty();
    assertThat(after(2, "b", 11, 1606)).contains(1606L);
  }

  private Optional<Long> after(long server, String source, long number, long second) {
    time.add(
        new BinlogTransaction(source, server, number, new FileOffset("binlog.1", 4), 0),
        second * 1_000_000);
    return time.get().map(Instant::getEpochSecond);
  }
}
