package dev.firn.engine.verify;

import dev.firn.engine.context.PipelineContext;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/**
 * Repairs beside the service, which has the lock: it compares, and then has the tables that differ
 * copied again. Such a copy too writes only the rows that differ.
 */
public final class CopyRepair {
  private final Map<SourceTable, VerifyResult> differing = new LinkedHashMap<>();

  private CopyRepair() {}

  /**
   * Compares, repairs and reports every table.
   *
   * @param recopy takes the tables' names in the lake, and returns those that are parked afterwards
   */
  public static void run(
      PipelineContext context, Consumer<VerifyResult> report, UnaryOperator<Set<String>> recopy) {
    CopyRepair repair = new CopyRepair();
    Set<String> repaired = new HashSet<>();
    try {
      new LakeVerifier(context, false, repair::take, report).run();
      Set<String> names = repair.unchangedTables(context);
      if (!names.isEmpty()) {
        Set<String> parked = recopy.apply(names);
        names.stream().filter(name -> !parked.contains(name)).forEach(repaired::add);
      }
    } finally {
      for (VerifyResult result : repair.differing.values()) {
        report.accept(repaired.contains(result.table()) ? result.asRepaired() : result);
      }
    }
  }

  private boolean take(ComparedTable compared, VerifyResult result) {
    boolean needsCopy =
        compared.repairable()
            && result.notCompared().isEmpty()
            && (result.differences() > 0 || compared.writer().isChangedOutside());
    if (needsCopy) {
      differing.put(compared.mapping().source(), result);
    }
    return needsCopy;
  }

  /** A new copy would accept any migration since the comparison, which a repair must not. */
  private Set<String> unchangedTables(PipelineContext context) {
    Map<TableName, SourceTable> now = differing.isEmpty() ? Map.of() : context.describeTables();
    return differing.entrySet().stream()
        .filter(entry -> LakeVerifier.isUnchanged(entry.getKey(), now))
        .map(entry -> entry.getValue().table())
        .collect(Collectors.toSet());
  }
}
