package dev.firn.source.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LibraryFieldTest {
  /** Stands for a library's class. */
  private static final class Stream {
    private final List<String> buffer = List.of("old");
  }

  @Test
  void readsAndReplacesAPrivateFinalField() {
    Stream stream = new Stream();
    LibraryField buffer = new LibraryField("the driver 1.2", Stream.class, "buffer", List.class);

    assertThat(buffer.get(stream)).isEqualTo(List.of("old"));
    buffer.set(stream, List.of("new"));
    assertThat(stream.buffer).containsExactly("new");
  }

  @ParameterizedTest
  @CsvSource({"renamed, java.util.List", "buffer, java.util.Map"})
  void aFieldThatHasChangedIsRefusedWithTheLibraryAndItsVersion(String name, Class<?> type) {
    assertThatThrownBy(() -> new LibraryField("the driver 1.2", Stream.class, name, type))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContainingAll("the driver 1.2", "Stream." + name, "class path");
  }

  @Test
  void soIsOneInAModuleThatIsNotOpen() {
    assertThatThrownBy(() -> new LibraryField("the JDK", String.class, "value", byte[].class))
        .isInstanceOf(FirnException.BadSettings.class);
  }
}
