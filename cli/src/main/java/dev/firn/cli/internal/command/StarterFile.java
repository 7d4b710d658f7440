package dev.firn.cli.internal.command;

import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.SourceState;
import dev.firn.source.ability.SupportsReadLimits;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The pipeline file that {@code init} writes. */
public final class StarterFile {
  private static final Pattern URL =
      Pattern.compile(
          "(?is)(?:jdbc:)?(?<scheme>[a-z+]+)://[^/]*/(?<database>[^/?@]+)(?:\\?\\w+=.*)?");

  /**
   * A password may hold any character, so it ends at the last {@code @} that a host and a path
   * follow.
   */
  private static final Pattern USER_PASSWORD =
      Pattern.compile("(?s)(://[^:/?]*):.*(@[\\w.,:\\[\\]-]+/)");

  private static final Pattern PASSWORD = Pattern.compile("(?<=[?&])password=[^&]*&?");
  private static final Pattern SECRET_PARAMETER =
      Pattern.compile("(?i)(?<=[?&])(\\w*(?:password|secret|token|properties))=[^&]*");
  private static final String HEAD =
      """
      name: %s
      source:
        type: %s
        url: %s
        password: ${%s:-}
      %slake:
        path: ./lake
        # Or, in place of path, a catalog of your own:
        # catalog: {type: rest, uri: 'https://catalog.example.com', warehouse: analytics}
        # catalog: {type: glue, warehouse: 's3://example-lake/warehouse'}
        # format-version: 2               # Athena needs format 2. Set it before the first sync.
      """;
  private static final String DEFAULT_SETTINGS =
      """

      # For firn run: the status page, metrics, and a catalog for Trino under /iceberg.
      http: {port: 8181}
      # notify: {url: '${FIRN_WEBHOOK}'}  # is told of parked tables, gaps and failures
      # schedule: '*/5 * * * *'         # sync at these times, rather than all the time

      commit: {interval: 10s}
      compatibility: backward           # which schema changes are accepted: forward, full, none

      # The first rule that matches a table wins, and a table that none matches is skipped.
      # A rule can also have, for instance:
      #   partition-by: ['day(created_at)']
      #   columns: {card_number: {exclude: true}, email: {mask: hmac-sha256}}  # with a mask-key at the top
      #   mode: append
      tables:
      """;

  private final String url;
  private final String type;
  private final String passwordVariable;
  private final String name;
  private final Optional<String> publication;

  public StarterFile(String url, Optional<String> name, Optional<String> publication) {
    this.url = url.strip();
    Matcher parts = URL.matcher(withoutPasswords());
    // The URL stays out of messages, as it may hold a password.
    this.type =
        switch (parts.matches() ? parts.group("scheme").toLowerCase(Locale.ROOT) : "") {
          case "postgres", "postgresql" -> "postgres";
          case "mysql", "mariadb" -> "mysql";
          case "mongodb", "mongodb+srv" -> "mongodb";
          default ->
              throw new FirnException.BadSettings(
                  "init takes a URL that ends with a database, such as"
                      + " postgresql://app@127.0.0.1:5432/shop, mysql://… or mongodb://….");
        };
    this.passwordVariable =
        Map.of("postgres", "PGPASSWORD", "mysql", "MYSQL_PWD")
            .getOrDefault(type, "MONGODB_PASSWORD");
    String database =
        parts.group("database").toLowerCase(Locale.ROOT).replaceAll("(%..|[^a-z0-9_])+", "_");
    this.name = name.orElse(database.substring(0, Math.min(48, database.length())));
    this.publication = publication;
  }

  /** The variables that must hold the URL's secrets from now on. */
  List<String> variablesToSet() {
    return Stream.concat(
            url.equals(withoutPasswords()) ? Stream.empty() : Stream.of(passwordVariable),
            SECRET_PARAMETER.matcher(withoutPasswords()).results().map(StarterFile::variableFor))
        .toList();
  }

  /** Asks the database for its tables, and returns the file's text. */
  public String generate(Path file, Map<String, String> environment) {
    PipelineSettings settings = PipelineFile.parse(head(quoted(url)), file, environment);
    String bare = quoted(withoutPasswords());
    String address =
        SECRET_PARAMETER
                .matcher(bare.substring(0, bare.length() - 1))
                .replaceAll(secret -> "$1=\\${" + variableFor(secret) + "}")
            + '"';
    StringBuilder text = new StringBuilder(head(address)).append(DEFAULT_SETTINGS);
    boolean anyUnread = false;
    try (Source source = settings.connect(() -> SourceState.EMPTY)) {
      List<SourceTable> tables = source.describeTables(table -> true);
      List<CheckFinding> findings = source.check(tables);
      publication.ifPresent(given -> requireUsable(given, findings, tables));
      for (SourceTable table : tables) {
        text.append(comment(describe(table, source.estimateBytes(table))));
        boolean unread =
            table instanceof SupportsReadLimits limits
                && limits.whyNotRead(TableFingerprint.NONE).isPresent();
        anyUnread |= unread;
        boolean leftOut = unread || (publication.isPresent() && table.whyNotCaptured().isPresent());
        String treatment = leftOut ? "Left out" : "Copied whole at each sync";
        table
            .whyNotCaptured()
            .ifPresent(why -> text.append(comment(treatment + ", because " + why)));
        text.append(leftOut ? "  # - match: " : "  - match: ")
            .append(quoted(table.name().toString()))
            .append('\n');
      }
    }
    if (publication.isEmpty() && anyUnread) {
      text.append(comment("There is no catch-all rule, as it would match what is left out."));
    } else if (publication.isEmpty()) {
      text.append(comment("Tables that are made later")).append("  - match: \"*\"\n");
    }
    return text.toString();
  }

  private static void requireUsable(
      String publication, List<CheckFinding> findings, List<SourceTable> tables) {
    for (CheckFinding finding : findings) {
      if (finding.isFailure() && finding.subject().equals("publication")) {
        throw new FirnException.BadSettings(finding.text());
      }
    }
    if (tables.stream().allMatch(table -> table.whyNotCaptured().isPresent())) {
      throw new FirnException.BadSettings(
          "The publication %s has no table that Firn can follow. It must publish inserts, updates, deletes and truncates."
              .formatted(publication));
    }
  }

  private static String describe(SourceTable table, long bytes) {
    String key =
        table.key().stream()
            .flatMap(id -> table.columns().stream().filter(column -> column.id() == id))
            .map(SourceColumn::name)
            .collect(joining(", "));
    return String.format(
        Locale.ROOT, "%,d MB, %s", bytes >> 20, key.isEmpty() ? "no key" : "key " + key);
  }

  private String head(String address) {
    return HEAD.formatted(
        name.matches("[a-z]\\w*") && !name.equals("null") ? name : quoted(name),
        type,
        address,
        passwordVariable,
        publication.map(given -> "  publication: " + quoted(given) + "\n").orElse(""));
  }

  private String withoutPasswords() {
    return PASSWORD
        .matcher(USER_PASSWORD.matcher(url).replaceFirst("$1$2"))
        .replaceAll("")
        .replaceFirst("[?&]$", "");
  }

  private static String variableFor(MatchResult parameter) {
    return "FIRN_" + parameter.group(1).toUpperCase(Locale.ROOT);
  }

  private static String comment(String text) {
    return "  # " + text.replaceAll("[\\p{Cc}\\p{Zl}\\p{Zp}\\p{Cn}]", " ") + "\n";
  }

  /** A double-quoted scalar that reads back as the text. */
  private static String quoted(String text) {
    String escaped =
        Pattern.compile("[\"\\\\\\p{Cc}\\p{Zl}\\p{Zp}]")
            .matcher(text)
            .replaceAll(special -> "\\\\u" + HexFormat.of().toHexDigits(special.group().charAt(0)));
    return '"' + escaped.replace("${", "$${") + '"';
  }
}
