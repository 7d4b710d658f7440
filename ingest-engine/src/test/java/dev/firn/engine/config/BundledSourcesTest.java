package dev.firn.engine.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.source.SourceFactories;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.support.JsonTrees;
import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The sources that the engine brings along at run time. */
class BundledSourcesTest {
  @Test
  void anUnknownTypeListsThemAll() {
    ConfigNode source =
        ConfigNode.of("firn.yaml", "source", JsonTrees.object().put("type", "postgress"));

    assertThatThrownBy(() -> SourceFactories.load().read(source, Path.of("")))
        .hasMessageEndingWith(
            "Did you mean \"postgres\"? It can be files, flink, kafka, mariadb, mongodb, mysql,"
                + " postgres.");
  }

  /** The jar of a Flink job has no database drivers, and every start would pay for them. */
  @Test
  void findingThemLoadsNoDriver() throws Exception {
    List<URL> classPath = new ArrayList<>();
    for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
      classPath.add(Path.of(entry).toUri().toURL());
    }
    List<String> loaded = new ArrayList<>();
    try (URLClassLoader loader =
        new URLClassLoader(classPath.toArray(URL[]::new), ClassLoader.getPlatformClassLoader()) {
          @Override
          protected Class<?> findClass(String name) throws ClassNotFoundException {
            loaded.add(name);
            return super.findClass(name);
          }
        }) {
      loader.loadClass(SourceFactories.class.getName()).getMethod("load").invoke(null);
    }

    assertThat(loaded)
        .contains("dev.firn.postgres.PostgresSourceFactory")
        .allMatch(name -> name.startsWith("dev.firn."));
  }
}
