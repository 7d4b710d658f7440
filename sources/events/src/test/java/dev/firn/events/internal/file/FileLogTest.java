package dev.firn.events.internal.file;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.events.format.RawMessage;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.LogRecord;
import dev.firn.events.log.RecordLog;
import dev.firn.source.support.JsonTrees;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each call of {@link #sync} is a new log, which knows only the last position and note. */
class FileLogTest {
  @TempDir private Path folder;
  private String position = "start";
  private JsonNode note = JsonTrees.object();

  @Test
  void readsFilesInTheOrderOfTheirNumbersAndKeepsItsPositionSmall() throws IOException {
    List<String> lines = IntStream.range(0, 1200).mapToObj(i -> "{\"n\":" + i + "}").toList();
    for (int i = 0; i < lines.size(); i++) {
      append("day" + i / 100 + "/" + i + ".jsonl", lines.get(i) + "\n");
    }
    append(".hidden", "x\n");
    append("9999.jsonl.tmp", "x\n");
    assertThat(sync()).isEqualTo(lines);
    assertThat(position).startsWith("day11/1199.jsonl:1:11:").hasSizeLessThan(40);
    assertThat(sync()).isEmpty();
  }

  @Test
  void twoVolumesAreTwoSourcesButTwoMountsOfOneAreNot() throws IOException {
    append("one/a", "{\"n\":1}\n");
    append("other/a", "{\"n\":2}\n");
    append("mounted/a", "{\"n\":1}\n{\"n\":3}\n");
    List<String> one = FileIdentity.of(folder.resolve("one"), 2, 10, "nas:/one");

    assertThat(FileIdentity.of(folder.resolve("other"), 2, 11, "nas:/other"))
        .doesNotContainAnyElementsOf(one);
    assertThat(FileIdentity.of(folder.resolve("mounted"), 2, 12, "/dev/sdb"))
        .containsAnyElementsOf(one);
    assertThat(FileIdentity.of(folder.resolve("other"), 2, 12, "nas:/one"))
        .as("the same share after its first file has gone")
        .containsAnyElementsOf(one);
  }

  @Test
  void leavesAHalfWrittenLineButTakesAWholeOneWithoutItsBreak() throws IOException {
    append("a", "\uFEFF{\"a\":1}\r\n{\"b\":tr");
    assertThat(sync()).containsExactly("{\"a\":1}");
    append("a", "ue}");
    assertThat(sync()).containsExactly("{\"b\":true}");
    append("a", "\n{\"c\":");
    assertThat(sync()).isEmpty();
    append("b", "{}\n");
    assertThat(sync()).containsExactly("{\"c\":", "{}");
  }

  @Test
  void followsAGzipFileAsItIsWritten() throws IOException {
    List<String> lines = new Random(1).longs(5000).mapToObj(n -> "{\"n\":" + n + "}").toList();
    byte[] whole = gzip(String.join("\n", lines) + "\n");
    List<String> read = new ArrayList<>();
    for (int size : new int[] {5, whole.length / 2, whole.length - 3, whole.length}) {
      Files.write(folder.resolve("a.gz"), Arrays.copyOf(whole, size));
      read.addAll(sync());
    }
    assertThat(read).isEqualTo(lines);
    Files.write(folder.resolve("a.gz"), gzip("{}\n"), StandardOpenOption.APPEND);
    assertThat(sync()).containsExactly("{}");
    Files.write(folder.resolve("b.gz"), Arrays.copyOf(whole, 100));
    append("c", "{}\n");
    assertThatThrownBy(this::sync).hasMessageContaining("b.gz is cut short");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      textBlock =
          """
          b; {"n":0}; b, which sorts before e, came late; true
          c; {"n":9}; c, which sorts before e, came late or has changed; false
          e; {"n":9}; e no longer starts with the 1 lines; false
          """)
  void aLateOrReplacedFileIsAGap(String name, String line, String gap, boolean staysWhole)
      throws IOException {
    append("c", "{\"n\":1}\n");
    append("e", "{\"n\":2}\n");
    sync();
    Files.writeString(folder.resolve(name), line + "\n");
    FileLog log = restored();
    assertThat(log.state(position).broken().orElseThrow()).contains(gap);
    assertThat(log.isWhole(log.restart())).isEqualTo(staysWhole);
  }

  @Test
  void aChangeInTheMiddleOfAFinishedFileIsAGapButANewTimeIsNot() throws IOException {
    String padding = "{}\n".repeat(2000);
    append("a", padding + "{\"n\":1}\n" + padding);
    append("b", "{}\n");
    sync();
    ((ObjectNode) note).remove(List.of("checksums", "written")); // as the first release left it
    assertThat(sync()).isEmpty();
    Files.setLastModifiedTime(folder.resolve("a"), FileTime.from(Instant.now().plusSeconds(5)));
    assertThat(sync()).isEmpty();
    FileLog running = restored();
    assertThat(running.state(position).broken()).isEmpty();

    Files.writeString(folder.resolve("a"), padding + "{\"n\":2}\n" + padding);
    Files.setLastModifiedTime(folder.resolve("a"), FileTime.from(Instant.now().plusSeconds(9)));

    for (FileLog log : List.of(running, restored())) {
      assertThat(log.state(position).broken().orElseThrow()).contains("a, which sorts before b");
    }
  }

  @Test
  void aFileThatOnlyATableHadReachedIsCheckedToo() throws IOException {
    append("a", "{\"n\":1}\n");
    sync();
    FileLog log = restored();
    String checkpoint = position;
    append("b", "{\"n\":2}\n");
    sync();
    log.addTablePosition(position);
    Files.writeString(folder.resolve("b"), "{\"n\":3}\n");
    assertThat(log.state(checkpoint).broken().orElseThrow()).startsWith("b no longer starts with");
  }

  @Test
  void filesThatWereReadCanBeRemovedButNotRenamed() throws IOException {
    for (String name : List.of("a", "b", "c")) {
      append(name, "{\"n\":\"" + name + "\"}\n");
    }
    sync();
    Files.delete(folder.resolve("a"));
    assertThat(restored().state(position).start()).startsWith("b:0:0:");
    Files.move(folder.resolve("c"), folder.resolve("c.old"));
    assertThat(restored().state(position).broken().orElseThrow()).contains("renamed to c.old");
    Files.delete(folder.resolve("c.old"));
    append("d", "{}\n");
    assertThat(sync()).containsExactly("{}");
    assertThat(restored().isWhole(position)).isFalse();
  }

  @Test
  void anOpenReaderFollowsGrowthAndRefusesAReplacement() throws IOException {
    append("a", "{\"n\":1}\n{\"n\"");
    List<String> lines = new ArrayList<>();
    try (RecordLog.Reader reader = new FileLog(folder).read("start", null)) {
      pollUntil(reader, lines, 1);
      append("a", ":2}\n");
      pollUntil(reader, lines, 2);
      append("b", "{\"n\":3}\n");
      pollUntil(reader, lines, 3);
      Files.writeString(folder.resolve("b"), "{\"n\":4}\n{\"n\":5}\n");
      assertThatThrownBy(() -> pollUntil(reader, lines, 4))
          .hasMessageContaining("replaced while it was being read");
    }
    assertThat(lines).containsExactly("{\"n\":1}", "{\"n\":2}", "{\"n\":3}");
  }

  @Test
  void anOversizedLineIsOneRecordOverTheLimit() throws IOException {
    append("a", "x".repeat(RawMessage.MAX_BYTES + (1 << 20)) + "\n{}\n");
    assertThat(sync())
        .map(line -> line.length() > RawMessage.MAX_BYTES ? "too long" : line)
        .containsExactly("too long", "{}");
    assertThat(sync()).isEmpty();
  }

  private FileLog restored() {
    FileLog log = new FileLog(folder);
    log.restore(position, note);
    return log;
  }

  private List<String> sync() {
    FileLog log = restored();
    assertThat(log.state(position).broken()).isEmpty();
    LogCursor cursor = log.cursor(position);
    List<String> lines = new ArrayList<>();
    try (RecordLog.Reader reader = log.read(position, log.end(position))) {
      boolean more = true;
      while (more) {
        more =
            reader.poll(
                Duration.ZERO,
                record -> {
                  cursor.advancePast(record);
                  add(record, lines);
                });
      }
    }
    position = cursor.toString();
    note = log.note(position);
    return lines;
  }

  /** Goes on for a few polls more, so that the reader is at the end. */
  private static void pollUntil(RecordLog.Reader reader, List<String> lines, int count) {
    for (int polls = 0, after = 0; after < 3; polls++) {
      assertThat(polls).isLessThan(30_000);
      reader.poll(Duration.ofMillis(1), record -> add(record, lines));
      after += lines.size() >= count ? 1 : 0;
    }
  }

  private static void add(LogRecord record, List<String> lines) {
    RawMessage message = record.message();
    if (message != null && message.length() > 0) {
      lines.add(new String(message.bytes(), message.from(), message.length(), UTF_8).strip());
    }
  }

  private void append(String name, String text) throws IOException {
    Files.createDirectories(folder.resolve(name).getParent());
    Files.writeString(
        folder.resolve(name), text, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
  }

  private static byte[] gzip(String text) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (OutputStream out = new GZIPOutputStream(bytes)) {
      out.write(text.getBytes(UTF_8));
    }
    return bytes.toByteArray();
  }
}
