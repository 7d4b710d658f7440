package dev.firn.postgres.internal.catalog;

import static dev.firn.postgres.internal.connection.PostgresSql.identifier;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Whether a table can be read just now. The reasons are whole sentences, with the fix.
 *
 * @param hasSystemColumns whether the role may read {@code ctid} and {@code tableoid}, which a
 *     grant on columns does not cover
 * @param whyDenied the rights that the role lacks
 * @param whyNotDescribed why a part of the table's description could not be read
 */
public record TableAccess(
    boolean hasSystemColumns, Optional<String> whyDenied, Optional<String> whyNotDescribed) {
  static final TableAccess FULL = new TableAccess(true, Optional.empty(), Optional.empty());

  /**
   * Whether a member of the role that owns table c would be a superuser, could become one, or would
   * get what a managed service has in place of that.
   */
  public static final String OWNER_IS_SUPERUSER_SQL =
      """
      EXISTS (SELECT FROM pg_roles s WHERE (s.rolsuper OR s.rolname ~ 'superuser$|^azure_pg_admin$')
        AND pg_has_role(c.relowner, s.oid, 'MEMBER'))
      """;

  /**
   * The role's rights to table c. Which columns are read is not known here, so a grant on any one
   * passes, and a copy finds out the rest.
   */
  static final String RIGHTS_SQL =
      """
      json_build_object('user', current_user, 'schema', has_schema_privilege(c.relnamespace, 'USAGE'),
        'table', has_table_privilege(c.oid, 'SELECT'), 'columns', has_any_column_privilege(c.oid, 'SELECT'),
        'policy', row_security_active(c.oid),
        'other-owner', CASE WHEN NOT pg_has_role(c.relowner, 'USAGE')
          THEN json_build_object('name', pg_get_userbyid(c.relowner), 'superuser', %s) END)
      """
          .formatted(OWNER_IS_SUPERUSER_SQL);

  /**
   * @param rights what {@link #RIGHTS_SQL} gave, with nulls for a table that has just been dropped
   * @param joinStatement present if Firn has yet to add the table to its publication
   */
  static TableAccess of(
      TableName table,
      JsonNode rights,
      Optional<String> joinStatement,
      Optional<String> whyNotDescribed) {
    String user = identifier(rights.path("user").asText());
    List<String> lacking = new ArrayList<>();
    if (!rights.path("schema").asBoolean(true)) {
      lacking.add(
          "The schema of %s is closed to the role. Run: GRANT USAGE ON SCHEMA %s TO %s;"
              .formatted(table, identifier(table.schema()), user));
    }
    if (!rights.path("columns").asBoolean(true)) {
      lacking.add(
          "The role may not read %s. Run: GRANT SELECT ON %s TO %s;"
              .formatted(table, identifier(table), user));
    }
    if (rights.path("policy").asBoolean()) {
      lacking.add(
          "A policy hides rows of %s from the role. Run: ALTER ROLE %s BYPASSRLS;"
              .formatted(table, user));
    }
    JsonNode owner = rights.path("other-owner");
    if (joinStatement.isPresent() && owner.isObject()) {
      String fix =
          owner.path("superuser").asBoolean()
              ? "Have a superuser run: %s; Or give it to the role: ALTER TABLE %s OWNER TO %s;"
                  .formatted(joinStatement.get(), identifier(table), user)
              : "Run: GRANT %s TO %s;".formatted(identifier(owner.path("name").asText()), user);
      lacking.add(
          "Only its owner can publish %s. %s Or use a publication that the owner makes, with source.publication."
              .formatted(table, fix));
    }
    return new TableAccess(
        rights.path("table").asBoolean(),
        lacking.isEmpty() ? Optional.empty() : Optional.of(String.join(" ", lacking)),
        whyNotDescribed);
  }
}
