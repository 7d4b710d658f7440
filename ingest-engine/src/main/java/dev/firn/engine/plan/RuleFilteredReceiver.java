package dev.firn.engine.plan;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.RowEventType;
import dev.firn.source.TableSubscription;
import dev.firn.source.config.TableRule;
import dev.firn.source.config.WriteMode;

/** A receiver that asks only for the kinds of change that a table's rule selects. */
public abstract class RuleFilteredReceiver implements TableSubscription.Receiver {
  private final WriteMode form;

  protected RuleFilteredReceiver(TableRule rule) {
    this.form = rule.writeMode();
  }

  @Override
  public final boolean keepsEvents() {
    return form.append();
  }

  @Override
  public final boolean wants(ChangeBatch.Operation operation) {
    return takes(operation.event());
  }

  @Override
  public final boolean wantsReads() {
    return takes(RowEventType.READ);
  }

  protected final boolean takes(RowEventType event) {
    return form.events().contains(event);
  }
}
