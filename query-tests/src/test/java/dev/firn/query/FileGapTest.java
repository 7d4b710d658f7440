package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class FileGapTest {
  @AutoClose private final Rig rig = new Rig("filegap");

  @Test
  void aTableWithoutAKeyNeverTakesAnEventTwice() throws IOException {
    rig.sourceKeys("{type: files, path: in, format: debezium-json}");
    Path in = rig.folder().resolve("in");
    Events.append(in.resolve("1"), Events.insert("t", "{'n':1}"));
    Events.append(in.resolve("3"), Events.insert("t", "{'n':3}"));
    rig.sync();
    Files.delete(in.resolve("1"));
    rig.sync();
    Events.append(in.resolve("2"), Events.insert("t", "{'n':2}"));

    assertThatThrownBy(() -> rig.engine().recopyAll())
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContainingAll("has no key", "names that sort last");
    Files.move(in.resolve("2"), in.resolve("4"));
    rig.sync();
    assertThat(rig.lake().query("SELECT n FROM t ORDER BY n")).containsExactly("1", "2", "3");
  }
}
