package dev.firn.query;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * A PostgreSQL type and a supply of its values, as input text.
 *
 * @param edges the values that are most likely to go wrong
 */
record SampleType(String declared, List<String> edges, Function<Random, String> generator) {
  static SampleType of(String declared, Function<Random, String> generator, String... edges) {
    return new SampleType(declared, List.of(edges), generator);
  }

  /** A type whose only samples are these. */
  static SampleType among(String declared, String... edges) {
    return of(declared, random -> edges[random.nextInt(edges.length)], edges);
  }

  SampleType as(String otherName) {
    return new SampleType(otherName, edges, generator);
  }

  /** SQL for the edge with this number, and past the edges for any value or null. */
  String value(int row, Random random) {
    return cast(row < edges.size() ? edges.get(row) : any(random));
  }

  /** SQL for an array: mostly plain, but also null, empty, two-dimensional or counted from 0. */
  String array(int row, Random random) {
    if (row < edges.size()) {
      return "ARRAY[%s]::%s[]".formatted(cast(edges.get(row)), declared);
    }
    String plain =
        Stream.generate(() -> cast(any(random)))
            .limit(1 + random.nextInt(4))
            .collect(joining(", ", "ARRAY[", "]::" + declared + "[]"));
    return switch (random.nextInt(10)) {
      case 0 -> "NULL::" + declared + "[]";
      case 1 -> "'{}'::" + declared + "[]";
      case 2 -> "ARRAY[%1$s, %1$s]".formatted(plain);
      case 3 -> "'[0:0]={NULL}'::%s[] || %s".formatted(declared, plain);
      default -> plain;
    };
  }

  private String any(Random random) {
    return switch (random.nextInt(8)) {
      case 0 -> null;
      case 1 -> edges.get(random.nextInt(edges.size()));
      default -> generator.apply(random);
    };
  }

  private String cast(String text) {
    return JdbcRows.literal(text) + "::" + declared;
  }
}
