/**
 * What Firn's processes tell each other through the lake: which of them is the pipeline's service,
 * and what commands ask of it.
 */
@NullMarked
package dev.firn.engine.service;

import org.jspecify.annotations.NullMarked;
