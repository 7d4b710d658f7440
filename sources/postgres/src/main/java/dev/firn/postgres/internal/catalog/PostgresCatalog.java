package dev.firn.postgres.internal.catalog;

import static dev.firn.postgres.internal.connection.PostgresSql.oidArray;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.postgres.internal.catalog.ExpressionReader.Expressions;
import dev.firn.postgres.internal.catalog.PostgresColumn.GenerationExpression;
import dev.firn.postgres.internal.catalog.PostgresFingerprint.Column;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.types.PostgresType;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.TableLineage;
import dev.firn.source.table.TableName;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.LongFunction;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Describes tables from PostgreSQL's catalog, all as of one moment. What is wrong with one table
 * goes into its {@link TableAccess}, and no lock on a table makes it wait for long.
 */
public final class PostgresCatalog {
  private static final String TABLE_NAMES_SQL =
      """
      SELECT c.oid, %s, %s FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
        AND n.nspname !~ '^(pg_|information_schema$)' ORDER BY n.nspname, c.relname
      """;

  /** The index that is the replica identity of the table %s, or else its primary key. */
  private static final String KEY_SQL =
      """
      (SELECT json_build_object('chosen', i.indisreplident,
          'object', coalesce((SELECT min(k.oid) FROM pg_constraint k
            WHERE k.conrelid = i.indrelid AND k.conindid = i.indexrelid AND k.contype <> 'f'), i.indexrelid),
          'columns', (SELECT json_agg(a.attname ORDER BY k.place)
            FROM unnest(i.indkey::int2[]) WITH ORDINALITY k(number, place)
            JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.number WHERE k.place <= i.indnkeyatts))
        FROM pg_index i WHERE i.indrelid = %1$s.oid AND i.indisvalid AND i.indimmediate
          AND (i.indisprimary OR i.indisreplident) ORDER BY i.indisreplident DESC LIMIT 1)
      """;

  private static final String TABLES_SQL =
      """
      WITH RECURSIVE tree(root, oid, attachment) AS (
        SELECT oid, oid, '' FROM pg_class WHERE oid = ANY (%1$s)
        UNION ALL
        SELECT t.root, i.inhrelid, t.attachment || i.xmin || ' ' FROM tree t
          JOIN pg_class p ON p.oid = t.oid AND p.relkind = 'p'
          JOIN pg_inherits i ON i.inhparent = t.oid AND NOT i.inhdetachpending)
      SELECT c.oid, %2$s FROM pg_class c WHERE c.oid = ANY (%1$s)
      """;

  private static final String TABLE_JSON_SQL =
      """
      json_build_object('partitioned', c.relkind = 'p', 'last-number', c.relnatts, 'key', %3$s,
        'membership', %2$s, 'publication', %5$s, 'rights', %1$s,
        'ancestors', (WITH RECURSIVE up(oid) AS (SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid
            UNION SELECT i.inhparent FROM up JOIN pg_inherits i ON i.inhrelid = up.oid)
          SELECT json_agg(json_build_array(n.nspname, a.relname, a.oid) ORDER BY a.oid)
          FROM up JOIN pg_class a ON a.oid = up.oid JOIN pg_namespace n ON n.oid = a.relnamespace),
        'storage', (SELECT json_agg(json_build_object('oid', s.oid, 'file', s.relfilenode, 'attachment', t.attachment,
            'quoted', format('%%I.%%I', n.nspname, s.relname), 'kind', s.relkind, 'logged', s.relpersistence = 'p',
            'identity', s.relreplident, 'key', %4$s,
          'identity-has-generated', s.relreplident = 'f' AND current_setting('server_version_num')::int >= 180000
            AND EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = s.oid AND a.attgenerated <> '' AND NOT a.attisdropped),
            'initial', (SELECT json_object_agg(a.attname, a.attmissingval::text) FROM pg_attribute a
              WHERE a.attrelid = s.oid AND a.atthasmissing AND NOT a.attisdropped)) ORDER BY s.oid)
          FROM tree t JOIN pg_class s ON s.oid = t.oid JOIN pg_namespace n ON n.oid = s.relnamespace
          WHERE t.root = c.oid AND s.relkind <> 'p'),
        'columns', (SELECT json_agg(json_build_object('number', a.attnum, 'name', a.attname, 'type', a.atttypid,
            'modifier', a.atttypmod, 'declared', format_type(a.atttypid, a.atttypmod), 'not-null', a.attnotnull,
            'default', a.atthasdef OR a.attidentity <> '', 'version', a.xmin::text,
          'constant', (SELECT pg_get_expr(d.adbin, 0) FROM pg_attrdef d
            WHERE a.attgenerated = '' AND d.adrelid = a.attrelid AND d.adnum = a.attnum
              AND d.adbin::text !~ '[{](?!(CONST|FUNCEXPR|RELABELTYPE|COERCETODOMAIN) )'),
            'collation', CASE WHEN a.attcollation NOT IN (0, 100) THEN a.attcollation::regcollation::text END,
            'generated', (SELECT d.adbin::text
              FROM pg_attrdef d WHERE a.attgenerated <> '' AND d.adrelid = a.attrelid AND d.adnum = a.attnum))
            ORDER BY a.attnum)
          FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped))
      """;

  private static final Pattern CONSTANT =
      Pattern.compile("'(?<quoted>.*)'::[^']+|[\\d.]+|true|false", Pattern.DOTALL);

  private static final Pattern EXPRESSION_INPUT = Pattern.compile(":varattno (\\d+)");

  /** What has been read of one table. */
  private record TableRow(
      TableName name,
      long oid,
      JsonNode json,
      Expressions expressions,
      Optional<String> whyNotDescribed) {
    /** A column's generation expression, or empty. */
    String expressionOf(JsonNode column) {
      return expressions.generated().getOrDefault(column.path("number").asInt(), "");
    }
  }

  private final PostgresSession session;
  private final Publication publication;
  private final Predicate<TableName> comparable;
  private final ObjectNameDigests objectNames;
  private final ServerEncoding encoding;
  private final ExpressionReader expressionReader;

  /**
   * @param comparable whether the lake's table holds exactly this table's rows, so that the two can
   *     be compared
   */
  public PostgresCatalog(
      PostgresSession session,
      ServerEncoding encoding,
      Publication publication,
      Predicate<TableName> comparable) {
    this.encoding = encoding;
    this.expressionReader = new ExpressionReader(session, encoding);
    this.comparable = comparable;
    this.objectNames = new ObjectNameDigests(session);
    this.session = session;
    this.publication = publication;
  }

  public List<PostgresTable> describe(Predicate<TableName> wanted) {
    String begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
    List<PostgresTable> tables = session.inTransaction(begin, () -> read(wanted));
    return expressionReader.awaitNewLocks()
        ? session.inTransaction(begin, () -> read(wanted))
        : tables;
  }

  private List<PostgresTable> read(Predicate<TableName> wanted) {
    Set<Long> badText = new HashSet<>();
    Map<Long, TableName> names =
        session.queryMap(
            TABLE_NAMES_SQL.formatted(encoding.select("n.nspname"), encoding.select("c.relname")),
            row -> row.getLong(1),
            row -> new TableName(text(row, 2, badText), text(row, 3, badText)));
    expressionReader.retainOnly(names.keySet());
    names.values().removeIf(wanted.negate());
    String json =
        TABLE_JSON_SQL.formatted(
            TableAccess.RIGHTS_SQL,
            publication.membershipSql(),
            KEY_SQL.formatted("c"),
            KEY_SQL.formatted("s"),
            publication.detailsSql());
    Map<Long, JsonNode> tables =
        session.queryMap(
            TABLES_SQL.formatted(oidArray(names.keySet()), encoding.select(json)),
            row -> row.getLong(1),
            row -> JsonTrees.parse(text(row, 2, badText)));
    PostgresTypeCatalog types =
        new PostgresTypeCatalog(
            session,
            tables.values().stream()
                .flatMap(table -> table.path("columns").valueStream())
                .map(column -> column.path("type").asLong())
                .collect(Collectors.toSet()));
    Map<Long, PublicationFilter> filters = new TreeMap<>(publication.filters());
    List<ExpressionReader.Request> requests = new ArrayList<>();
    tables.forEach(
        (oid, table) ->
            expressionRequest(oid, table, filters.getOrDefault(oid, PublicationFilter.NONE), types)
                .ifPresent(requests::add));
    Map<Long, Expressions> expressions = expressionReader.read(requests);
    Map<Long, String> undescribed = new HashMap<>();
    for (ExpressionReader.Request request : requests) {
      Expressions read = expressions.get(request.oid());
      if (read == null) {
        undescribed.put(request.oid(), TableLocks.reason(request.oid()));
      } else if (!read.validText()) {
        badText.add(request.oid());
      } else if (request.filterOid() != 0) {
        filters.computeIfPresent(request.oid(), (oid, old) -> old.withRowFilter(read.rowFilter()));
      }
    }
    badText.forEach(
        oid ->
            undescribed.put(
                oid,
                "A name, default or expression in its definition has bytes that %s. Correct that."
                    .formatted(encoding.problem())));
    ReadScopeResolver scopes =
        new ReadScopeResolver(session, encoding, publication, filters, names.keySet(), wanted);
    List<PostgresTable> described = new ArrayList<>();
    names.forEach(
        (oid, name) ->
            described.add(
                table(
                    new TableRow(
                        name,
                        oid,
                        requireNonNull(tables.get(oid)),
                        expressions.getOrDefault(oid, Expressions.NONE),
                        Optional.ofNullable(undescribed.get(oid))),
                    types,
                    scopes)));
    return described;
  }

  /** Reads text of the table whose oid is in the first column, and notes if it is not valid. */
  private String text(ResultSet row, int column, Set<Long> badText) throws SQLException {
    ServerEncoding.Text text = encoding.read(row.getBytes(column));
    if (!text.valid()) {
      badText.add(row.getLong(1));
    }
    return text.text();
  }

  private Optional<ExpressionReader.Request> expressionRequest(
      long oid, JsonNode table, PublicationFilter filter, PostgresTypeCatalog types) {
    boolean generated =
        table.path("columns").valueStream().anyMatch(column -> !column.path("generated").isNull());
    long filterOid = filter.rowFilter().isEmpty() ? 0 : filter.entryOid();
    List<Long> partitions =
        table.path("partitioned").asBoolean()
            ? JsonTrees.list(table.path("storage"), part -> part.path("oid").asLong())
            : List.of();
    if (!generated && filterOid == 0 && partitions.isEmpty()) {
      return Optional.empty();
    }
    // A bound may be an enum label, whose renaming shows only in the definitions of types.
    List<String> definitions =
        JsonTrees.list(
            table.path("columns"),
            column -> types.definition(column.path("type").asLong(), type -> ""));
    return Optional.of(
        new ExpressionReader.Request(
            oid, table.toString() + definitions + filterOid, generated, filterOid, partitions));
  }

  private PostgresTable table(TableRow row, PostgresTypeCatalog types, ReadScopeResolver scopes) {
    TableName name = row.name;
    long oid = row.oid;
    JsonNode json = row.json;
    PublicationFilter filter = scopes.filterOf(oid);
    List<JsonNode> visible =
        json.path("columns")
            .valueStream()
            .filter(column -> !filter.withheldColumns().containsKey(column.path("number").asInt()))
            .toList();
    List<PostgresColumn> columns =
        visible.stream().map(column -> column(column, row, types)).toList();
    ReplicaIdentity identity = ReplicaIdentity.of(json, columns);
    boolean partitioned = json.path("partitioned").asBoolean();
    LongFunction<String> names = comparable.test(name) ? objectNames::digest : type -> "";
    List<Column> columnFingerprints =
        visible.stream().map(column -> columnFingerprint(column, row, types, names)).toList();
    Map<Long, String> bounds = row.expressions.bounds();
    PostgresFingerprint fingerprint =
        new PostgresFingerprint(
            oid,
            json.path("membership").asLong(),
            identity.key(),
            identity.constraintOid(),
            json.path("last-number").asInt(),
            columnFingerprints,
            JsonTrees.list(
                json.path("storage"),
                part ->
                    new PostgresFingerprint.Storage(
                        part.path("oid").asLong(),
                        part.path("file").asLong(),
                        part.path("attachment").asText(),
                        bounds.getOrDefault(part.path("oid").asLong(), "true"))),
            scopes.publicationFingerprint(oid, json));
    ReadScope scope = scopes.resolve(name, oid, json, identity);
    // A partition's bounds reveal values of the partition key, so they are not stored if the
    // publication withholds such a column.
    boolean boundsRevealWithheld =
        filter.withheldColumns().values().stream()
            .anyMatch(
                column ->
                    bounds.values().stream().anyMatch(sql -> PostgresSql.mentions(sql, column)));
    boolean unpublished = fingerprint.publicationMembership() == 0;
    Optional<CaptureObstacle> obstacle =
        scope
            .refusal()
            .map(CaptureObstacle::new)
            .or(identity::problem)
            .or(() -> generatedColumnProblem(filter, columns).map(CaptureObstacle::new))
            .or(
                () ->
                    unpublished
                        ? publication.whyUnpublished(name, json.path("publication"))
                        : Optional.empty());
    Optional<String> joinStatement =
        publication.isManaged() && unpublished && obstacle.isEmpty()
            ? Optional.of(publication.addTableStatement(name))
            : Optional.empty();
    return new PostgresTable(
        name,
        oid,
        partitioned,
        columns,
        identity.key(),
        obstacle,
        boundsRevealWithheld ? fingerprint.withoutBounds() : fingerprint,
        scope,
        TableAccess.of(name, json.path("rights"), joinStatement, row.whyNotDescribed),
        JsonTrees.list(
            json.path("ancestors"),
            ancestor ->
                new TableLineage.Ancestor(
                    new TableName(ancestor.path(0).asText(), ancestor.path(1).asText()),
                    ancestor.path(2).asText())));
  }

  /** Firn computes generated columns from their inputs, which a column list may withhold. */
  private static Optional<String> generatedColumnProblem(
      PublicationFilter part, List<PostgresColumn> columns) {
    for (PostgresColumn column : columns) {
      GenerationExpression generated = column.generated();
      if (generated != null
          && generated.inputs().stream().anyMatch(part.withheldColumns()::containsKey)) {
        return Optional.of(
            "the publication lists its generated column %s, and withholds a column that it is computed from"
                .formatted(column.column().name()));
      }
    }
    return Optional.empty();
  }

  private static PostgresColumn column(JsonNode json, TableRow table, PostgresTypeCatalog types) {
    String name = json.path("name").asText();
    String declared = json.path("declared").asText();
    PostgresType type = types.resolve(json.path("type").asLong(), json.path("modifier").asInt());
    String initial =
        table
            .json
            .path("storage")
            .valueStream()
            .map(part -> part.path("initial").path(name))
            .filter(JsonNode::isTextual)
            .findFirst()
            .map(array -> onlyElement(array.asText()))
            .orElse(null);
    JsonNode generated = json.path("generated");
    return new PostgresColumn(
        new SourceColumn(
            json.path("number").asInt(),
            name,
            declared,
            type.icebergType(),
            !json.path("not-null").asBoolean(),
            json.path("default").asBoolean() || initial != null),
        type,
        "::"
            + declared
            + (json.path("collation").isTextual()
                ? " COLLATE " + json.path("collation").asText()
                : ""),
        initial,
        constantText(json.path("constant").asText(), type),
        generated.isNull()
            ? null
            : new GenerationExpression(
                table.expressionOf(json),
                EXPRESSION_INPUT
                    .matcher(generated.asText())
                    .results()
                    .map(input -> Integer.valueOf(input.group(1)))
                    .distinct()
                    .toList()));
  }

  private static Column columnFingerprint(
      JsonNode json, TableRow table, PostgresTypeCatalog types, LongFunction<String> names) {
    long type = json.path("type").asLong();
    String definition = types.definition(type, names) + table.expressionOf(json);
    return new Column(
        json.path("number").asInt(),
        json.path("name").asText(),
        type,
        json.path("version").asText(),
        !json.path("generated").isNull(),
        definition.isEmpty() ? "" : UUID.nameUUIDFromBytes(definition.getBytes(UTF_8)).toString());
  }

  /** The text of an expression that is a literal. */
  private static @Nullable String constantText(String expression, PostgresType type) {
    Matcher literal = CONSTANT.matcher(expression);
    if (!literal.matches()) {
      return null;
    }
    if (literal.group("quoted") != null) {
      return literal.group("quoted").replace("''", "'");
    }
    return type.kind() == PostgresType.Kind.BOOL ? expression.substring(0, 1) : expression;
  }

  /** The catalog keeps a column's initial value as an array of one element. */
  private static String onlyElement(String array) {
    String element = array.substring(1, array.length() - 1);
    return element.startsWith("\"")
        ? element.substring(1, element.length() - 1).replaceAll("(?s)\\\\(.)", "$1")
        : element;
  }
}
