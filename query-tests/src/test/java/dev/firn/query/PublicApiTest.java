package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * What is public outside the packages named {@code internal} is a promise, so the manual lists it.
 */
class PublicApiTest {
  private static final Path CHECKOUT = Path.of("..");
  private static final Pattern PUBLIC_TYPE =
      Pattern.compile(
          "(?ms)^package (dev\\.firn[\\w.]*);.*?^public [a-z @-]*?(?:class|interface|record|enum)"
              + " (\\w+)");
  private static final Pattern ROW = Pattern.compile("(?m)^\\| `(dev\\.firn\\.[\\w.]+)` \\|");
  private static final Pattern INTERNAL = Pattern.compile("dev\\.firn[\\w.]*\\.internal\\b");

  private static List<Class<?>> types;

  @BeforeAll
  static void findThePublicTypes() throws IOException {
    List<Path> sources;
    try (Stream<Path> files = sourceFolders().flatMap(PublicApiTest::walk)) {
      sources = files.filter(file -> file.toString().endsWith(".java")).toList();
    }
    types = new ArrayList<>();
    for (Path source : sources) {
      Matcher type = PUBLIC_TYPE.matcher(Files.readString(source));
      if (type.find() && !INTERNAL.matcher(type.group(1)).find()) {
        withNested(load(type.group(1) + "." + type.group(2))).forEach(types::add);
      }
    }
  }

  @Test
  void theManualListsExactlyThePublicTypes() throws IOException {
    String manual = Files.readString(CHECKOUT.resolve("docs/java-api.md"));
    assertThat(types.stream().map(Class::getCanonicalName))
        .isNotEmpty()
        .containsExactlyInAnyOrderElementsOf(
            ROW.matcher(manual).results().map(row -> row.group(1)).toList());
  }

  @Test
  void noneOfThemShowsAnInternalType() {
    assertThat(types.stream().flatMap(PublicApiTest::signatures).filter(INTERNAL.asPredicate()))
        .isEmpty();
  }

  private static Stream<String> signatures(Class<?> type) {
    Stream<String> supertypes =
        Stream.concat(
                Stream.ofNullable(type.getGenericSuperclass()),
                Stream.of(type.getGenericInterfaces()))
            .map(Type::getTypeName)
            .map(name -> type.getName() + " extends " + name);
    Stream<String> members =
        Stream.<Member[]>of(
                type.getDeclaredFields(), type.getDeclaredConstructors(), type.getDeclaredMethods())
            .flatMap(Stream::of)
            .filter(member -> isVisible(member.getModifiers()))
            .map(
                member ->
                    member instanceof Field field
                        ? field.toGenericString()
                        : ((Executable) member).toGenericString());
    return Stream.concat(supertypes, members);
  }

  private static Stream<Class<?>> withNested(Class<?> type) {
    return Stream.concat(
        Stream.of(type),
        Stream.of(type.getDeclaredClasses())
            .filter(nested -> isVisible(nested.getModifiers()))
            .flatMap(PublicApiTest::withNested));
  }

  private static boolean isVisible(int modifiers) {
    return Modifier.isPublic(modifiers) || Modifier.isProtected(modifiers);
  }

  private static Class<?> load(String name) {
    try {
      return Class.forName(name, false, PublicApiTest.class.getClassLoader());
    } catch (ClassNotFoundException e) {
      throw new AssertionError(name + " is public in a module that is no library.", e);
    }
  }

  /** Those of the modules, and of the modules within them. */
  private static Stream<Path> sourceFolders() throws IOException {
    return Files.walk(CHECKOUT, 2)
        .map(folder -> folder.resolve("src/main/java"))
        .filter(Files::isDirectory);
  }

  private static Stream<Path> walk(Path folder) {
    try {
      return Files.walk(folder);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
