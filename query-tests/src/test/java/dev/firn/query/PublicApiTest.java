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
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * What is public in the API's packages is a promise, so the manual lists it. Other packages are
 * shared between Firn's modules, and promised to nobody.
 */
class PublicApiTest {
  private static final Path CHECKOUT = Path.of("..");
  private static final Pattern PUBLIC_TYPE =
      Pattern.compile(
          "(?ms)^package (dev\\.firn[\\w.]*);.*?^public [a-z @-]*?(?:class|interface|record|enum)"
              + " (\\w+)");
  private static final Pattern ROW = Pattern.compile("(?m)^\\| `(dev\\.firn\\.[\\w.]+)` \\|(.*)");
  private static final Pattern FIRN_TYPE = Pattern.compile("dev\\.firn\\.[\\w.]+");
  private static final Pattern NAME = Pattern.compile("`(\\w+)`");
  private static final Pattern API_PACKAGE =
      Pattern.compile(
          "dev\\.firn\\.(catalog|engine|feed|flink|intent|source(\\.(ability|column|config|support|table))?)");

  /** The source API shows these. The manual promises only the members that it names. */
  private static final String PARTLY_PUBLIC = "dev.firn.columnar.batch.";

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
      if (type.find() && API_PACKAGE.matcher(type.group(1)).matches()) {
        withNested(load(type.group(1) + "." + type.group(2))).forEach(types::add);
      }
    }
  }

  /** A nested type of the source API counts as a member of the type that holds it. */
  @Test
  void theManualListsExactlyThePublicTypes() throws IOException {
    assertThat(types)
        .filteredOn(type -> !type.isMemberClass() || !type.getName().startsWith("dev.firn.source."))
        .extracting(Class::getCanonicalName)
        .containsExactlyInAnyOrderElementsOf(
            listed().stream().filter(name -> !name.startsWith(PARTLY_PUBLIC)).toList());
  }

  @Test
  void noneOfThemShowsATypeThatIsNotListed() throws IOException {
    List<String> listed = listed();

    assertThat(types.stream().flatMap(PublicApiTest::signatures))
        .isNotEmpty()
        .filteredOn(
            signature ->
                FIRN_TYPE
                    .matcher(signature)
                    .results()
                    .map(MatchResult::group)
                    .anyMatch(
                        used ->
                            listed.stream().noneMatch(name -> (used + ".").startsWith(name + "."))))
        .isEmpty();
  }

  /** A row of the manual has a type, or a package and its types. */
  private static List<String> listed() throws IOException {
    List<String> names = new ArrayList<>();
    Matcher row = ROW.matcher(Files.readString(CHECKOUT.resolve("docs/java-api.md")));
    while (row.find()) {
      String first = row.group(1);
      if (API_PACKAGE.matcher(first).matches()) {
        NAME.matcher(row.group(2))
            .results()
            .forEach(name -> names.add(first + "." + name.group(1)));
      } else {
        names.add(first);
      }
    }
    return names;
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
