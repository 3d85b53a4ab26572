// An Uno on simavr, for ctypes. It replaces what simavr 1.6 gets wrong or leaves out: the I2C
// master (which ignores its clock), the UART's byte time (11 bits), and inputs with pull-ups.
#include <stdlib.h>
#include <string.h>

#include <simavr/avr_ioport.h>
#include <simavr/avr_twi.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_hex.h>

enum { PINB = 0x23, MCUSR = 0x54, TWBR = 0xB8, TWSR = 0xB9, TWDR = 0xBB, TWCR = 0xBC };
enum { UCSR0A = 0xC0, UBRR0L = 0xC4, UBRR0H = 0xC5, U2X = 0x02, PORF = 0x01, EXTRF = 0x02 };
enum { TWINT = 0x80, TWEA = 0x40, TWSTA = 0x20, TWSTO = 0x10, TWEN = 0x04 };
enum { STARTED = 0x08, RESTARTED = 0x10, WRITE_ACK = 0x18, WRITE_NACK = 0x20, DATA_SENT = 0x28 };
enum {
  READ_ACK = 0x40,
  READ_NACK = 0x48,
  DATA_RECEIVED = 0x50,
  LAST_DATA_RECEIVED = 0x58,
  BUS_IDLE = 0xF8
};
enum {
  BOOTLOADER = 0x7E00,
  HANG_ADDRESS = BOOTLOADER - 2,
  RAM_START = 0x100,
  RAM_FILL_BYTE = 0xA5
};
enum { FLASH_OVERRUN = 0x100 };  // Debian's build of the bootloader runs past the end of flash
enum { PORT_COUNT = 3, MAX_TRANSFER = 32, QUEUE_SIZE = 1 << 16, BURST_CYCLES = 100 };

typedef struct {
  int (*select)(int address_byte, uint8_t* reply);  // whether a device acknowledges
  void (*deliver)(const uint8_t* bytes, int size);
  void (*pins)(int port, int outputs, int levels);  // ports B, C and D are 0, 1 and 2
  void (*reset)(void);
} hooks_t;

typedef struct {
  uint8_t bytes[QUEUE_SIZE];
  uint16_t head, tail;
} queue_t;

typedef struct {
  avr_t* avr;
  avr_twi_t* twi;
  avr_uart_t* uart;
  avr_ioport_t* ports[PORT_COUNT];
  hooks_t hooks;
  uint8_t driven[PORT_COUNT], levels[PORT_COUNT];  // by external devices
  uint8_t transfer[MAX_TRANSFER];
  int transferred, bus_held, interrupted;
  queue_t rx_queue, tx_queue;
  avr_cycle_count_t next_rx_cycle, tx_done_cycle;
} uno_t;

static void end_write(uno_t* uno) {
  if ((uno->avr->data[TWSR] & BUS_IDLE) == DATA_SENT)
    uno->hooks.deliver(uno->transfer, uno->transferred);
}

static avr_cycle_count_t twi_done(avr_t* avr, avr_cycle_count_t when, void* param) {
  uno_t* uno = param;
  if (uno->bus_held) return 0;
  uint8_t control = avr->data[TWCR], status = avr->data[TWSR] & BUS_IDLE, *data = &avr->data[TWDR];
  if (control & (TWSTO | TWSTA)) {
    end_write(uno);
    status = control & TWSTO ? BUS_IDLE : status == BUS_IDLE ? STARTED : RESTARTED;
    avr->data[TWCR] &= ~TWSTO;
  } else if (status == STARTED || status == RESTARTED) {
    int acknowledged = uno->hooks.select(*data, uno->transfer);
    status =
        *data & 1 ? (acknowledged ? READ_ACK : READ_NACK) : (acknowledged ? WRITE_ACK : WRITE_NACK);
    uno->transferred = 0;
  } else if (status == WRITE_ACK || status == DATA_SENT) {
    uno->transfer[uno->transferred++ % MAX_TRANSFER] = *data;
    status = DATA_SENT;
  } else if (status == READ_ACK || status == DATA_RECEIVED) {
    *data = uno->transfer[uno->transferred++ % MAX_TRANSFER];
    status = control & TWEA ? DATA_RECEIVED : LAST_DATA_RECEIVED;
  }
  avr->data[TWSR] = status;
  if (status != BUS_IDLE) avr_raise_interrupt(avr, &uno->twi->twi);
  return 0;
}

static void write_twcr(avr_t* avr, avr_io_addr_t address, uint8_t value, void* param) {
  uno_t* uno = param;
  avr->data[TWCR] = (value & ~TWINT) | (avr->data[TWCR] & ~value & TWINT);
  if (!(value & TWEN)) {
    avr_cycle_timer_cancel(avr, twi_done, uno);
    avr->data[TWSR] = BUS_IDLE;
  } else if (value & TWINT) {
    avr_clear_interrupt(avr, &uno->twi->twi);
    int bits = value & (TWSTA | TWSTO) ? 1 : 9;
    avr_cycle_timer_register(avr, bits * (16 + 2 * avr->data[TWBR]), twi_done, uno);
  }
}

static void write_baud(avr_t* avr, avr_io_addr_t address, uint8_t value, void* param) {
  avr->data[UBRR0L] = value;
  int divisor = (avr->data[UBRR0H] << 8 | value) + 1;
  ((uno_t*)param)->uart->cycles_per_byte = 10 * divisor * (avr->data[UCSR0A] & U2X ? 8 : 16);
}

static void on_byte(avr_irq_t* irq, uint32_t value, void* param) {
  uno_t* uno = param;
  uno->tx_queue.bytes[uno->tx_queue.tail++] = value;
  uno->tx_done_cycle = uno->avr->cycle + uno->uart->cycles_per_byte;
}

// Each port is three consecutive registers: PIN, DDR and PORT.
static uint8_t read_pins(avr_t* avr, avr_io_addr_t address, void* param) {
  uno_t* uno = param;
  int port = (address - PINB) / 3;
  uint8_t external_mask = uno->driven[port] & ~avr->data[address + 1];
  return (uno->levels[port] & external_mask) | (avr->data[address + 2] & ~external_mask);
}

static void write_port(avr_t* avr, avr_io_addr_t address, uint8_t value, void* param) {
  uno_t* uno = param;
  if (avr->data[address] == value) return;
  avr->data[address] = value;
  int port = (address - PINB) / 3;
  uno->hooks.pins(port, avr->data[PINB + 3 * port + 1], avr->data[PINB + 3 * port + 2]);
  uno->interrupted = 1;  // so that a device model can schedule its response
}

static void hook_write(uno_t* uno, int address, avr_io_write_t hook) {
  uno->avr->io[AVR_DATA_TO_IO(address)].w.c = hook;
  uno->avr->io[AVR_DATA_TO_IO(address)].w.param = uno;
}

static void hook_read(uno_t* uno, int address, avr_io_read_t hook) {
  uno->avr->io[AVR_DATA_TO_IO(address)].r.c = hook;
  uno->avr->io[AVR_DATA_TO_IO(address)].r.param = uno;
}

static void on_reset(avr_t* avr) {
  avr->data[TWSR] = BUS_IDLE;
  ((uno_t*)avr->custom.data)->hooks.reset();
}

int uno_load(uno_t* uno, const char* hex) {
  ihex_chunk_p chunks;
  int count = read_ihex_chunks(hex, &chunks);
  for (int index = 0; index < count; index++) {
    avr_loadcode(uno->avr, chunks[index].data, chunks[index].size, chunks[index].baseaddr);
  }
  if (count > 0) free_ihex_chunks(chunks);
  return count > 0;
}

uno_t* uno_new(const hooks_t* hooks) {
  uno_t* uno = calloc(1, sizeof(uno_t));
  avr_t* avr = uno->avr = avr_make_mcu_by_name("atmega328p");
  avr->flashend += FLASH_OVERRUN;
  avr_init(avr);
  avr->frequency = 16000000;
  avr->log = LOG_NONE;
  avr->reset_pc = BOOTLOADER;
  avr->reset = on_reset;
  avr->custom.data = uno;
  uno->hooks = *hooks;
  for (avr_io_t* io = avr->io_port; io; io = io->next) {
    if (!strcmp(io->kind, "twi")) uno->twi = (avr_twi_t*)io;
    if (!strcmp(io->kind, "uart")) uno->uart = (avr_uart_t*)io;
    if (!strcmp(io->kind, "port")) uno->ports[((avr_ioport_t*)io)->name - 'B'] = (avr_ioport_t*)io;
  }
  uno->uart->flags = 0;
  avr_irq_register_notify(uno->uart->io.irq + UART_IRQ_OUTPUT, on_byte, uno);
  hook_write(uno, UBRR0L, write_baud);
  hook_write(uno, TWCR, write_twcr);
  hook_write(uno, TWSR, NULL);
  hook_write(uno, TWDR, NULL);
  hook_read(uno, TWDR, NULL);
  for (int port = 0; port < PORT_COUNT; port++) {
    hook_read(uno, PINB + 3 * port, read_pins);
    hook_write(uno, PINB + 3 * port + 1, write_port);
    hook_write(uno, PINB + 3 * port + 2, write_port);
  }
  memset(avr->data + RAM_START, RAM_FILL_BYTE, avr->ramend + 1 - RAM_START);
  return uno;
}

void uno_free(uno_t* uno) {
  avr_terminate(uno->avr);
  free(uno->avr);
  free(uno);
}

void uno_reset(uno_t* uno, int by_pin) {
  avr_reset(uno->avr);
  uno->avr->data[MCUSR] = by_pin ? EXTRF : PORF;
}

// Jumps to an infinite loop with interrupts disabled.
void uno_hang(uno_t* uno) {
  memcpy(uno->avr->flash + HANG_ADDRESS, "\xFF\xCF", 2);
  uno->avr->pc = HANG_ADDRESS;
  uno->avr->sreg[S_I] = 0;
}

// Returns the cycle reached, which is early if a pin changed, or 0 if the processor crashed.
uint64_t uno_run(uno_t* uno, uint64_t end_cycle) {
  avr_t* avr = uno->avr;
  for (uno->interrupted = 0; avr->cycle < end_cycle && !uno->interrupted;) {
    if (avr->cycle >= uno->next_rx_cycle) {
      if (uno->rx_queue.head == uno->rx_queue.tail) {
        uno->next_rx_cycle = avr->cycle;
      } else {
        avr_raise_irq(uno->uart->io.irq + UART_IRQ_INPUT,
                      uno->rx_queue.bytes[uno->rx_queue.head++]);
        uno->next_rx_cycle += uno->uart->cycles_per_byte;
      }
    }
    avr->run_cycle_limit = BURST_CYCLES;
    if (avr_run(avr) >= cpu_Done) return 0;
  }
  return avr->cycle;
}

// A level of -1 lets the pin float.
void uno_drive(uno_t* uno, int port, int bit, int level) {
  uint8_t mask = 1 << bit, before = read_pins(uno->avr, PINB + 3 * port, uno);
  uno->driven[port] = (uno->driven[port] & ~mask) | (level >= 0 ? mask : 0);
  uno->levels[port] = (uno->levels[port] & ~mask) | (level > 0 ? mask : 0);
  uint8_t changed = before ^ read_pins(uno->avr, PINB + 3 * port, uno);
  if (changed & uno->avr->data[uno->ports[port]->r_pcint]) {
    avr_raise_interrupt(uno->avr, &uno->ports[port]->pcint);
  }
}

void uno_hold_bus(uno_t* uno, int held) { uno->bus_held = held; }

uint8_t* uno_memory(uno_t* uno) { return uno->avr->data; }

void uno_write(uno_t* uno, const uint8_t* bytes, int size) {
  while (size--) uno->rx_queue.bytes[uno->rx_queue.tail++] = *bytes++;
}

// Copies the bytes that the UART has finished sending into `buffer`, and returns their count.
int uno_read(uno_t* uno, uint8_t* buffer) {
  int size = (uint16_t)(uno->tx_queue.tail - uno->tx_queue.head);
  if (size && uno->avr->cycle < uno->tx_done_cycle) size--;
  for (int index = 0; index < size; index++)
    buffer[index] = uno->tx_queue.bytes[uno->tx_queue.head++];
  return size;
}
