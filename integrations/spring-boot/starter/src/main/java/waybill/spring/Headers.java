package waybill.spring;

import java.util.List;

/** The names of the headers that Waybill acts on. */
final class Headers {
  static final String DELAY = "x-opt-delivery-delay";
  static final String TIME = "x-opt-delivery-time";
  static final String EXCHANGE_DELAY = "x-delay";
  static final String SCHEDULE_KEY = "x-schedule-key";
  static final String CANCEL = "x-schedule-cancel";
  static final String CRON = "x-schedule-cron";
  static final String ZONE = "x-schedule-zone";
  static final String PUBLISH_ID = "x-publish-id";
  static final String DEDUPE_KEY = "x-deduplication-header";
  static final String RETRY_AFTER = "x-retry-after";
  static final String PARK = "x-park";
  static final String RECEIPT_TO = "x-receipt-to";
  static final String CHECK_EVERY = "x-check-every";
  static final String OUTCOME = "x-outcome";

  /** Those that say when a message is delivered, which any other broker would ignore. */
  static final List<String> TIMING = List.of(DELAY, TIME, SCHEDULE_KEY, CANCEL, CRON, ZONE);

  private Headers() {}
}
