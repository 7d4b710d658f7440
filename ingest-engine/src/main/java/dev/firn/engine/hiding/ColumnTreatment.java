package dev.firn.engine.hiding;

import dev.firn.source.config.TableRule.ColumnRule;
import dev.firn.source.table.Mask;

/** What becomes of a column. The constants' names are part of Firn's state format. */
enum ColumnTreatment {
  STORED(""),
  EXCLUDED(""),
  SHA256(""),
  HMAC_SHA256(""),
  HELD_AS_NEW("it is new in a table that hides a column"),
  HELD_AS_GENERATED("it is computed from a hidden column"),
  HELD_BY_NAME("it is named like a hidden column"),
  HELD_FOR_UNMATCHED_RULE("it is named like a column of a hiding rule that has matched no table");

  private final String whyHeld;

  ColumnTreatment(String whyHeld) {
    this.whyHeld = whyHeld;
  }

  static ColumnTreatment of(ColumnRule rule) {
    return ofDescription(rule.describe());
  }

  /** Takes a rule in the words that a table's state has for it. */
  static ColumnTreatment ofDescription(String words) {
    if (words.equals(ColumnRule.EXCLUDED.describe())) {
      return EXCLUDED;
    }
    if (words.equals(ColumnRule.HELD.describe())) {
      return HELD_AS_NEW;
    }
    if (words.equals(Mask.SHA256.describe())) {
      return SHA256;
    }
    return Mask.isKeyed(words) ? HMAC_SHA256 : STORED;
  }

  /** Whether the column is hidden or held, so that its values stay out of the lake. */
  boolean withholds() {
    return this != STORED;
  }

  boolean isHeld() {
    return !whyHeld.isEmpty();
  }

  String whyHeld() {
    return whyHeld;
  }
}
