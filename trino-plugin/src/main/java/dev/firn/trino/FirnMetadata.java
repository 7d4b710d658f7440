package dev.firn.trino;

import dev.firn.trino.changes.ChangesCall;
import dev.firn.trino.changes.ChangesColumn;
import dev.firn.trino.changes.ChangesTable;
import dev.firn.trino.lake.CheckpointEntry;
import dev.firn.trino.lake.PinnedCheckpoint;
import io.trino.spi.connector.ColumnHandle;
import io.trino.spi.connector.ColumnMetadata;
import io.trino.spi.connector.ConnectorMetadata;
import io.trino.spi.connector.ConnectorSession;
import io.trino.spi.connector.ConnectorTableHandle;
import io.trino.spi.connector.ConnectorTableMetadata;
import io.trino.spi.connector.ConnectorTableVersion;
import io.trino.spi.connector.ConnectorViewDefinition;
import io.trino.spi.connector.RelationColumnsMetadata;
import io.trino.spi.connector.RelationCommentMetadata;
import io.trino.spi.connector.SchemaTableName;
import io.trino.spi.connector.TableFunctionApplicationResult;
import io.trino.spi.function.table.ConnectorTableFunctionHandle;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The catalog as one transaction sees it: a view for each table of its checkpoint. Names come from
 * the checkpoint alone, so a table is loaded only when its columns are wanted.
 */
final class FirnMetadata implements ConnectorMetadata {
  private final Supplier<PinnedCheckpoint> checkpoint;
  private final CheckpointViews views;

  FirnMetadata(Supplier<PinnedCheckpoint> checkpoint, CheckpointViews views) {
    this.checkpoint = checkpoint;
    this.views = views;
  }

  @Override
  public List<String> listSchemaNames(ConnectorSession session) {
    return listViews(session, Optional.empty()).stream()
        .map(SchemaTableName::getSchemaName)
        .distinct()
        .toList();
  }

  @Override
  public List<SchemaTableName> listTables(ConnectorSession session, Optional<String> schema) {
    return listViews(session, schema);
  }

  @Override
  public List<SchemaTableName> listViews(ConnectorSession session, Optional<String> schema) {
    return checkpoint.get().entries().stream()
        .filter(CheckpointEntry::hasState)
        .map(CheckpointEntry::name)
        .filter(name -> schema.isEmpty() || schema.get().equals(name.getSchemaName()))
        .toList();
  }

  /** There are only views. */
  @Override
  public @Nullable ConnectorTableHandle getTableHandle(
      ConnectorSession session,
      SchemaTableName name,
      Optional<ConnectorTableVersion> startVersion,
      Optional<ConnectorTableVersion> endVersion) {
    return null;
  }

  /** The one table function becomes a scan, of the only kind of table that has a handle. */
  @Override
  public Optional<TableFunctionApplicationResult<ConnectorTableHandle>> applyTableFunction(
      ConnectorSession session, ConnectorTableFunctionHandle call) {
    return Optional.of(((ChangesCall) call).asScan());
  }

  @Override
  public ConnectorTableMetadata getTableMetadata(
      ConnectorSession session, ConnectorTableHandle table) {
    return ((ChangesTable) table).metadata();
  }

  @Override
  public Map<String, ColumnHandle> getColumnHandles(
      ConnectorSession session, ConnectorTableHandle table) {
    return ((ChangesTable) table).columnsByName();
  }

  @Override
  public ColumnMetadata getColumnMetadata(
      ConnectorSession session, ConnectorTableHandle table, ColumnHandle column) {
    return ((ChangesColumn) column).metadata();
  }

  @Override
  public boolean isView(ConnectorSession session, SchemaTableName name) {
    return checkpoint.get().entry(name).filter(CheckpointEntry::hasState).isPresent();
  }

  @Override
  public Optional<ConnectorViewDefinition> getView(ConnectorSession session, SchemaTableName name) {
    return checkpoint.get().entry(name).map(entry -> views.view(session, entry));
  }

  @Override
  public Map<SchemaTableName, ConnectorViewDefinition> getViews(
      ConnectorSession session, Optional<String> schema) {
    return readableViews(session, schema, UnaryOperator.identity());
  }

  @Override
  public Iterator<RelationColumnsMetadata> streamRelationColumns(
      ConnectorSession session,
      Optional<String> schema,
      UnaryOperator<Set<SchemaTableName>> relationFilter) {
    return readableViews(session, schema, relationFilter).entrySet().stream()
        .map(view -> RelationColumnsMetadata.forView(view.getKey(), view.getValue().getColumns()))
        .iterator();
  }

  @Override
  public Iterator<RelationCommentMetadata> streamRelationComments(
      ConnectorSession session,
      Optional<String> schema,
      UnaryOperator<Set<SchemaTableName>> relationFilter) {
    return readableViews(session, schema, relationFilter).entrySet().stream()
        .map(
            view ->
                RelationCommentMetadata.forRelation(view.getKey(), view.getValue().getComment()))
        .iterator();
  }

  private Map<SchemaTableName, ConnectorViewDefinition> readableViews(
      ConnectorSession session,
      Optional<String> schema,
      UnaryOperator<Set<SchemaTableName>> relationFilter) {
    Set<SchemaTableName> allowed = relationFilter.apply(new HashSet<>(listViews(session, schema)));
    return views.readableViews(
        session,
        checkpoint.get().entries().stream()
            .filter(entry -> allowed.contains(entry.name()))
            .toList());
  }
}
