package dev.firn.source;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.support.JsonTrees;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.ServiceLoader;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SourceFactoriesTest {
  private static final Path FOLDER = Path.of("folder");

  private record NamedSettings(String name) implements SourceSettings {
    @Override
    public Source connect(SourceContext context) {
      throw new UnsupportedOperationException();
    }
  }

  private record NamedFactory(String name, List<String> types) implements SourceFactory {
    @Override
    public SourceSettings read(ConfigNode source, Path folder) {
      return new NamedSettings(name);
    }
  }

  private final SourceFactories factories =
      new SourceFactories(
          List.of(
              new NamedFactory("first", List.of("oracle", "db2")),
              new NamedFactory("second", List.of("db2", "informix"))));

  @Test
  void aTypeSelectsItsFactoryInAnyLetterCase() {
    assertThat(factories.read(source("Informix"), FOLDER)).isEqualTo(new NamedSettings("second"));
  }

  @Test
  void anUnknownTypeListsTheKnownOnes() {
    assertThatThrownBy(() -> factories.read(source("orcale"), FOLDER))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessage(
            "firn.yaml: source.type cannot be \"orcale\". Did you mean \"oracle\"? It can be db2,"
                + " informix, oracle.");
  }

  @Test
  void aTypeWithTwoFactoriesIsRefused() {
    assertThatThrownBy(() -> factories.read(source("db2"), FOLDER))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContainingAll("source.type is db2", NamedFactory.class.getName(), "Remove");
  }

  @Test
  void aJarThatLacksItsFactoryIsNamed(@TempDir Path jar) throws IOException {
    Path services = Files.createDirectories(jar.resolve("META-INF/services"));
    Files.writeString(services.resolve(SourceFactory.class.getName()), "com.example.Missing");

    try (URLClassLoader loader =
        new URLClassLoader(new URL[] {jar.toUri().toURL()}, getClass().getClassLoader())) {
      assertThatThrownBy(() -> new SourceFactories(ServiceLoader.load(SourceFactory.class, loader)))
          .isInstanceOf(FirnException.BadSettings.class)
          .hasMessageContainingAll("cannot be loaded", "com.example.Missing");
    }
  }

  private static ConfigNode source(String type) {
    return ConfigNode.of("firn.yaml", "source", JsonTrees.object().put("type", type));
  }
}
